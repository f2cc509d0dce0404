#!/bin/sh
# numba reads a cache only where it could also write, so the compiled kernels are copied out.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/kernels/." "$NUMBA_CACHE_DIR"
exec oddpair "$@"
