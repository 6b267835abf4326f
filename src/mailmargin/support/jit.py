"""The one way to compile with Numba: lazily, cached on disk where that is possible, and without the GIL."""

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from mailmargin.support import progress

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
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(caching.FunctionCache):
    """Numba's cache, with two changes that it has no setting for."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Numba watches the function's own file only, so after an upgrade it would keep the old code of what that calls.
        stamp = (self._impl.locator.get_source_stamp(), _import_times(function.__module__))
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler and SciPy, which doubles the start-up of a short command.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@functools.cache
def _import_times(module: str) -> list[tuple[str, int]]:
    """When the module last changed, and each of ours that it takes functions from, however indirectly."""
    found, waiting = {module}, [module]
    while waiting:
        for value in list(vars(sys.modules[waiting.pop()]).values()):
            source = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(source, str) and source.startswith("mailmargin.") and source not in found:
                found.add(source)
                waiting.append(source)
    return [(name, int(os.path.getmtime(str(sys.modules[name].__file__)))) for name in sorted(found)]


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
