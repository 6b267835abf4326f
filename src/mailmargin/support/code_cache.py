"""The disk cache of compiled code. It never hands back code that is damaged, or that older source made.

Numba's own cache trusts its files, and watches only the function's own source file. It has no setting for either, so
this module replaces parts of it. Those parts are private, which is why pyproject.toml caps Numba's version.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

_SEAL_BYTES = hashlib.sha256().digest_size

# Ruff forbids relative imports, and Ruff's formatter puts a long list of names in brackets.
_IMPORT = r"^{indent}(?:from ({package}[\w.]*) import (\([^)]*|.*)|import ({package}[\w.]*))"


class CodeCache(caching.FunctionCache):
    """One function's compiled code. Raises RuntimeError if no folder can be written."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # The source is read now, at import: by the time that the function compiles, an upgrade may have replaced it.
        origin = numba.__version__.encode() + _source_digest(function.__module__)
        self._cache_file = _SealedFiles(os.path.join(self._cache_path, self._impl.filename_base), origin)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler and SciPy, which doubles the start-up of a short command.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process a compilation, and this one nothing.
            self._save_overload(sig, data)


class _SealedFiles:
    """A file for each signature and processor. It starts with a seal: a hash of the code and of what made it."""

    def __init__(self, stem: str, origin: bytes) -> None:
        self._stem = stem
        self._origin = origin

    def load(self, key: tuple) -> Any:
        try:
            contents = self._path(key).read_bytes()
        except OSError:
            return None
        seal, code = contents[:_SEAL_BYTES], contents[_SEAL_BYTES:]
        if seal != self._seal(key, code):
            return None
        return pickle.loads(code)

    def save(self, key: tuple, compiled: Any) -> None:
        code = serialize.dumps(compiled)
        # A write that is cut short, or mixed with another process's, only breaks the seal.
        self._path(key).write_bytes(self._seal(key, code) + code)

    def _path(self, key: tuple) -> Path:
        signature, processor, _ = key
        variant = repr((signature, processor, numba.config.BOUNDSCHECK))
        return Path(f"{self._stem}.{hashlib.sha256(variant.encode()).hexdigest()[:16]}.nbc")

    def _seal(self, key: tuple, code: bytes) -> bytes:
        return hashlib.sha256(self._origin + repr(key).encode() + code).digest()


@functools.cache
def _source_digest(module: str) -> bytes:
    """A hash of the module, and of every module of its package that it imports, however indirectly.

    Compiled code holds copies of the functions that it calls and of the constants that it names.
    """
    digests: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests:
            digests[name], imported = _read_source(name)
            waiting.extend(imported)
    return hashlib.sha256(b"".join(digests[name] for name in sorted(digests))).digest()


@functools.cache
def _read_source(module: str) -> tuple[bytes, list[str]]:
    """A module's hash, and whatever it imports that may be a module of its package. Nothing for any other name."""
    package, *inner = module.split(".")
    top = os.path.splitext(str(sys.modules[package].__file__))[0].removesuffix(f"{os.sep}__init__")
    stem = os.path.join(top, *inner)
    # A package's lazy exports are imported under `if TYPE_CHECKING:`, so its indented imports count too.
    for path, indent in ((f"{stem}.py", ""), (os.path.join(stem, "__init__.py"), " *")):
        with suppress(FileNotFoundError, NotADirectoryError), open(path, "rb") as file:
            source = file.read()
            pattern = _IMPORT.format(indent=indent, package=package)
            return hashlib.sha256(source).digest(), _imported(pattern, source.decode())
    return b"", []


def _imported(pattern: str, source: str) -> list[str]:
    modules = []
    for parent, names, plain in re.findall(pattern, source, re.MULTILINE):
        modules.append(parent or plain)
        modules.extend(f"{parent}.{name}" for name in re.findall(r"\w+", names))
    return modules
