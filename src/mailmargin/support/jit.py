"""The one way to compile with Numba: lazily, cached on disk where that is possible, and without the GIL."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

from mailmargin.support import progress
from mailmargin.support.code_cache import CodeCache

F = TypeVar("F", bound=Callable[..., Any])


@overload
def compiled(function: F, /) -> F: ...
@overload
def compiled(**options: Any) -> Callable[[F], F]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """`@compiled` or `@compiled(fastmath=True)`. Pass such functions only arrays and numbers, or the cache misses."""
    if function is None:
        return functools.partial(compiled, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    dispatcher = numba.jit(nopython=True, **options)(function)
    with suppress(RuntimeError):  # A read-only install with no home folder has nowhere to cache.
        dispatcher._cache = CodeCache(function)
    return dispatcher


class _CompileNotice(event.Listener):
    """Says, once, why a first run pauses. Numba raises this event only when its cache misses."""

    said = False

    def on_start(self, started: event.Event) -> None:
        function = cast(dict[str, Any], started.data)["dispatcher"].py_func
        if not self.said and function.__module__.startswith("mailmargin."):
            self.said = True
            progress.announce("Compiling Mailmargin for this processor. This takes a few seconds, on first use only.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
