"""Reading text and writing files without losing any."""

import codecs
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mailmargin.support.errors import InputError

StrPath = str | os.PathLike[str]

# The little-endian mark of UTF-32 starts with that of UTF-16, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# A £ that starts no word. The detector would take it for the Ł of Windows-1250, so it is shown a € instead.
_POUND_SIGN = re.compile(rb"\xa3(?<![\x80-\xff]\xa3)(?![A-Za-z\x80-\xff])")
_MOST_LINKS = 40  # Symbolic links in a row; Linux follows no more.


def text_encoding(data: bytes) -> str:
    """Python's name for the encoding that a file declares, or else for the likeliest, by Firefox's detector."""
    import chardetng_py

    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    return codecs.lookup(chardetng_py.detect(_POUND_SIGN.sub(b"\x80", data), allow_utf8=True)).name


def decode_text(data: bytes, name: StrPath) -> str:
    text = data.decode(text_encoding(data), "replace").removeprefix("\ufeff")
    if "\0" in text:
        raise InputError(f"{name} is not plain text. Save it as UTF-8 and try again.")
    return text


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
