"""The `kernel` decorator: numba compilation that costs nothing until a kernel is called.

Queries of a flushed state call no kernel, so they never pay for importing numba.

The disk cache notices changes in a kernel's own file, and in those of the kernels that it calls.
A kernel may therefore read only constants of its own file.

This is the only module that uses numba's private names. tests/libraries/test_numba.py checks them.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, overload
from zlib import crc32

Function = TypeVar("Function", bound=Callable[..., Any])

_listeners: list[Callable[[str], None]] = []


class _Kernel:
    def __init__(self, function: Callable[..., Any], *, refcounts: bool) -> None:
        self._function = function
        self._refcounts = refcounts

    @cached_property
    def _compiled(self) -> Any:
        import numba

        while _listeners:
            _tell_once(_listeners.pop())
        options = {"nogil": True, "error_model": "numpy", "forceinline": True}
        options["_nrt"] = self._refcounts
        try:
            compiled = numba.njit(self._function, cache=True, **options)
        except RuntimeError:  # No folder is writable, so compile on every start.
            return numba.njit(self._function, **options)
        compiled._cache = _quick_cache()(self._function)
        compiled._cache.other_sources = self._other_sources()
        return compiled

    def with_callees(self) -> set["_Kernel"]:
        """Return this kernel, and all that it calls, directly or not."""
        found, waiting = {self}, [self]
        while waiting:
            function = waiting.pop()._function
            named = map(function.__globals__.get, function.__code__.co_names)
            waiting += (new := {each for each in named if isinstance(each, _Kernel)} - found)
            found |= new
        return found

    def _other_sources(self) -> tuple[int, ...]:
        """Return a checksum of each other file that has a kernel which this one leads to."""
        files = {each._function.__code__.co_filename for each in self.with_callees()}
        files.remove(self._function.__code__.co_filename)
        return tuple(sorted(crc32(Path(file).read_bytes()) for file in files))

    @property
    def _numba_type_(self) -> Any:
        """How numba sees this object when another kernel calls it."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, refcounts: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, refcounts: bool = False) -> Any:
    """Compile a function with numba when it is first called.

    A kernel that makes arrays needs `@kernel(refcounts=True)`, and does not compile without it.
    Others go without, since counting references costs more than the work of a small kernel.
    """
    decorate = partial(_Kernel, refcounts=refcounts)
    return decorate(function) if function else decorate


def on_compiling(tell: Callable[[str], None]) -> None:
    """Have `tell` explain the wait, if kernels have to be compiled."""
    _listeners.append(tell)


@cache
def _quick_cache() -> Any:
    """To load a kernel, numba first imports all of its compiler, and scipy. None is needed."""
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    class QuickCache(FunctionCache):  # type: ignore[misc]
        other_sources: tuple[int, ...] = ()

        def _index_key(self, signature: object, codegen: object) -> Any:
            return (*super()._index_key(signature, codegen), *self.other_sources)

        def load_overload(self, signature: object, context: Any) -> Any:
            context.refresh = lambda: rtsys.initialize(context)
            try:
                return super().load_overload(signature, context)
            finally:
                del context.refresh

    return QuickCache


def _tell_once(tell: Callable[[str], None]) -> None:
    from numba.core import event

    messages = ["Compiling for this machine. It takes up to a minute, once for each kind of input."]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if messages:
                tell(messages.pop())

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())
