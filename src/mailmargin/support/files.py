"""Reading text and writing files without losing any."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mailmargin.support.errors import InputError

StrPath = str | os.PathLike[str]

# In order of preference. Among all code pages a guess is a toss-up on names and prices, and turns £ into Ł.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_MOST_LINKS = 40  # Symbolic links in a row; Linux follows no more.


def text_encoding(data: bytes, name: StrPath) -> str:
    """The encoding of a user's file: Unicode in any form, or the Windows-1252 of Excel's plain CSV."""
    import charset_normalizer

    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5)
    if not matches:
        raise InputError(f"{name} is not text in Unicode or Windows-1252. Save it as UTF-8 and try again.")
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def decode_text(data: bytes, name: StrPath) -> str:
    return data.decode(text_encoding(data, name), "replace").removeprefix("\ufeff")


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output that cannot be written or that is one of `inputs`. Call it before long work."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not target.resolve().parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist. Create it, or write somewhere else.")
    if target.is_file() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input. Name another file to write.")


@contextmanager
def atomic_output(path: StrPath, inputs: Iterable[StrPath] = (), *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch file that replaces `path` only if the block succeeds. `private` makes it the owner's alone."""
    check_output(path, inputs)
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a terminal must be written, not replaced.
        yield Path(path)
    elif (descriptor := _descriptor_named(path)) is not None:
        yield from _through_descriptor(descriptor)
    else:
        yield from _replacing(path, private)


def _descriptor_named(path: StrPath) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    name = Path(path).absolute()
    for _ in range(_MOST_LINKS):
        if name.name.isdecimal() and name.parent.resolve() == Path("/dev/fd").resolve():
            return int(name.name)
        if not name.is_symlink():
            break
        name = name.parent / name.readlink()
    return None


def _through_descriptor(descriptor: int) -> Iterator[Path]:
    """Opening the name again would empty a file that the shell opened with `>>`."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="mailmargin-") as folder:
        scratch = Path(folder, "output")
        scratch.touch()
        yield scratch
        with scratch.open("rb") as written, open(descriptor, "wb", closefd=False) as stream:
            shutil.copyfileobj(written, stream)


def _replacing(path: StrPath, private: bool) -> Iterator[Path]:
    target = Path(path).resolve()
    scratch = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
    try:
        scratch.touch(0o600 if private else 0o666, exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Write somewhere else.") from error
    try:
        if target.exists() and not private:
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
