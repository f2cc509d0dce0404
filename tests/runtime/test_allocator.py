"""Each runs in a process of its own, since the allocator's settings cannot be undone."""

import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It is about glibc.")

STEPS = """
import sys, psutil
from oddpair.runtime.allocator import Allocator, reuse_freed_memory

reuse_freed_memory()
allocator, process = Allocator(int(sys.argv[1]) << 20), psutil.Process()
for _ in range(3):
    step = b"x" * (100 << 20)
    del step
    allocator.tidy(fully=True)
print(process.memory_info().rss >> 20)
"""


def resident_after_steps(limit_mib):
    command = [sys.executable, "-c", STEPS, str(limit_mib)]
    return int(subprocess.run(command, capture_output=True, check=True).stdout)


def test_what_every_step_needs_is_kept_for_the_next():
    assert resident_after_steps(150) > 100


def test_it_is_given_back_near_the_limit():
    assert resident_after_steps(110) < 50
