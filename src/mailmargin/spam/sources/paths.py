"""From the paths that a person names to the messages in them."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from mailmargin.spam.sources import maildir, mbox
from mailmargin.spam.sources.refs import MessageRef
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath
from mailmargin.support.text import natural_key, printable

# In a folder of more files than this, opening each one to see whether it is an mbox would slow the listing sixfold.
# There only a name without digits, or one that says so, is suspected.
MAX_MBOXES = 1000
_MBOX_NAME = re.compile(r"^\D*$|mbo?x$", re.IGNORECASE)

_OPENING_BYTES = 256
_NUMBERED = re.compile(r"(.+):([1-9]\d{0,11})", re.DOTALL)
# What mail programs and file managers keep beside the mail.
_BOOKKEEPING = re.compile(
    r"\..*|dovecot[.-].*|.*\.(msf|dat|lock|plist|json)|table_of_contents|subscriptions|thumbs\.db|desktop\.ini",
    re.IGNORECASE | re.DOTALL,
)
_NOT_MAIL = {
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"PK\x03\x04", b"\x28\xb5\x2f\xfd"): "is compressed. Unpack it first",
    (b"!BDN", b"\xd0\xcf\x11\xe0"): "is in Outlook's own format. Export it as mbox or .eml first",
    (b"\xff\xfe", b"\xfe\xff"): "was saved as UTF-16 text. Export it again, and do not pass it through an editor",
}


def scan(paths: Iterable[StrPath], *, newest_first: bool = False, allow_empty: bool = False) -> Iterator[MessageRef]:
    """The messages in each mbox, Maildir, folder or message file, in arrival order, found as they are asked for.

    Every path is checked before this returns. `newest_first` reverses Maildirs and folders; an mbox can only be split
    from its start.
    """
    sources = []
    for path in [os.fspath(path) for path in paths]:
        refs = _scan_path(path, newest_first)
        if (first := next(refs, None)) is not None:
            sources.append(itertools.chain([first], refs))
        elif not allow_empty:
            raise InputError(f"There are no messages in {path}. {_advice_when_empty(path)}")
    return itertools.chain.from_iterable(sources)


def _scan_path(path: str, newest_first: bool) -> Iterator[MessageRef]:
    if os.path.isdir(path):
        return _scan_folder(path, newest_first)
    if os.path.isfile(path):
        _refuse_other_formats(path)
        if not os.path.getsize(path):
            return iter(())
        return iter([MessageRef(path)]) if maildir.is_holder(os.path.dirname(path)) else _scan_file(path)
    if os.path.exists(path):
        raise InputError(f"{path} is a pipe or a device. Save the mail to a file first.")
    if (numbered := _NUMBERED.fullmatch(path)) and os.path.isfile(numbered[1]):
        position = int(numbered[2])
        return itertools.islice(_scan_file(numbered[1]), position - 1, position)
    raise InputError(f"{path} does not exist. Name an mbox, a Maildir, a folder of messages or one message.")


def _scan_folder(folder: str, newest_first: bool) -> Iterator[MessageRef]:
    if maildir.is_maildir(folder) or maildir.is_holder(folder):
        times = maildir.arrival_times(maildir.holders(folder) or [folder])
        return map(MessageRef, _by_arrival(times, newest_first))
    names, subfolders = _list_folder(folder)
    if names and subfolders:
        progress.announce(f"The subfolders of {printable(folder)} are read only when named.")
    names.sort(key=natural_key, reverse=newest_first)
    return _scan_files(os.path.join(folder, ""), names)


def _by_arrival(times: dict[str, float], newest_first: bool) -> list[str]:
    """Names only break ties, since putting them in natural order costs as much as the listing."""
    arrivals = Counter(times.values())
    return sorted(
        times,
        key=lambda file: (times[file], natural_key(os.path.basename(file)) if arrivals[times[file]] > 1 else ""),
        reverse=newest_first,
    )


def _scan_files(prefix: str, names: list[str]) -> Iterator[MessageRef]:
    is_crowded = len(names) > MAX_MBOXES
    for name in names:
        if is_crowded and (name.isdigit() or not _MBOX_NAME.search(name)):
            yield MessageRef(prefix + name)
        else:
            yield from _scan_file(prefix + name)


def _scan_file(path: str) -> Iterator[MessageRef]:
    try:
        start = None if path[-4:].lower() == ".eml" else mbox.first_envelope(_opening(path))
    except OSError:
        start = None  # Whoever reads the message reports why it cannot be read.
    if start is None:
        yield MessageRef(path)
        return
    with open(path, "rb", buffering=0) as file:
        spans = mbox.spans(file, start)
        opening = list(itertools.islice(spans, 2))
        if len(opening) == 1:
            yield MessageRef(path)
        else:
            for number, span in enumerate(itertools.chain(opening, spans), 1):
                yield MessageRef(path, number, span)


def _opening(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, _OPENING_BYTES)
    finally:
        os.close(descriptor)


def _refuse_other_formats(path: str) -> None:
    opening = _opening(path)
    for signatures, remedy in _NOT_MAIL.items():
        if opening.startswith(signatures):
            raise InputError(f"{path} {remedy}.")
    if b"\n" not in opening and opening.count(b"\r") > 1:
        raise InputError(f"{path} has the line ends of Mac OS 9. Convert them first, with: tr '\\r' '\\n'")


def _list_folder(folder: str) -> tuple[list[str], list[str]]:
    """The names of its files and of its subfolders."""
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name.isdigit() or not _BOOKKEEPING.fullmatch(entry.name)]
    return [entry.name for entry in entries if entry.is_file()], [entry.name for entry in entries if entry.is_dir()]


def _advice_when_empty(path: str) -> str:
    if os.path.isdir(path) and not maildir.is_maildir(path) and (inner := _list_folder(path)[1]):
        return f"Subfolders are read only when named: try {os.path.join(path, min(inner))}."
    return "Name an mbox, a Maildir or a folder that holds mail."
