"""From the paths that a person names to the messages in them."""

import errno
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from mailmargin.spam.sources import formats, maildir, marks, mbox
from mailmargin.spam.sources.refs import MessageRef, log_skipped
from mailmargin.support import progress
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath
from mailmargin.support.text import natural_key, printable

# In a folder of more files than this, opening each one to see whether it is an mbox would slow the listing sixfold.
# There a file is opened only if its name has no digits, or says that it is an mbox or has marks.
MAX_MBOXES = 1000
_WORTH_OPENING = re.compile(r"^\D*$|mbo?x(\.\w{2,4})?$|\.emlx$", re.IGNORECASE)

_COMPRESSED_MBOX = "is a compressed mbox. Unpack it first"
_NUMBERED = re.compile(r"(.+):([1-9]\d{0,11})", re.DOTALL)
# What mail programs and file managers keep beside the mail. MH renames a deleted message 7 to ,7 or #7.
_BOOKKEEPING = re.compile(
    r"\..*|[,#]\d+|dovecot[.-].*|.*\.(msf|dat|lock|plist|json|emlxpart)"
    r"|table_of_contents|subscriptions|thumbs\.db|desktop\.ini",
    re.IGNORECASE | re.DOTALL,
)


def scan(
    paths: Iterable[StrPath], *, newest_first: bool = False, allow_empty: bool = False, with_gone: bool = False
) -> Iterator[MessageRef]:
    """The messages in each mbox, Maildir, folder or message file, in arrival order, found as they are asked for.

    Every path is checked before this returns. `newest_first` reverses Maildirs and folders; an mbox can only be split
    from its start. Copies that are marked as deleted or moved are left out, unless `with_gone` is set, or the one
    path names the one message.
    """
    names = [os.fspath(path) for path in paths]
    if len(names) == 1 and os.path.isfile(names[0]) and _is_one_message(names[0]):
        with_gone = True
    sources = []
    for path in names:
        refs = _scan_path(path, newest_first)
        if (first := next(refs, None)) is not None:
            sources.append(itertools.chain([first], refs))
        elif not allow_empty:
            raise InputError(f"There are no messages in {path}. {_advice_when_empty(path)}")
    return (ref for refs in sources for ref in refs if with_gone or not ref.marks.is_gone)


def _scan_path(path: str, newest_first: bool) -> Iterator[MessageRef]:
    if os.path.isdir(path):
        return _scan_folder(path, newest_first)
    if os.path.isfile(path):
        _refuse_other_formats(path)
        if not os.path.getsize(path):
            return iter(())
        return iter([_maildir_ref(path)]) if maildir.is_holder(os.path.dirname(path)) else _scan_file(path)
    if os.path.exists(path):
        raise InputError(f"{path} is a pipe or a device. Save the mail to a file first.")
    if (numbered := _NUMBERED.fullmatch(path)) and os.path.isfile(numbered[1]):
        position = int(numbered[2])
        chosen = itertools.islice(_scan_file(numbered[1]), position - 1, position)
        return (ref._replace(marks=marks.UNMARKED) for ref in chosen)  # Whoever picks one out knows what it is.
    raise InputError(f"{path} does not exist. Name an mbox, a Maildir, a folder of messages or one message.")


def _scan_folder(folder: str, newest_first: bool) -> Iterator[MessageRef]:
    if maildir.is_maildir(folder) or maildir.is_holder(folder):
        times = maildir.arrival_times(maildir.holders(folder) or [folder])
        return map(_maildir_ref, _by_arrival(times, newest_first))
    names, subfolders = _list_folder(folder)
    if os.path.abspath(folder).endswith(".mbox") and (in_package := list(_apple_messages(folder))):
        in_package.sort(key=lambda file: natural_key(os.path.basename(file)), reverse=newest_first)
        return itertools.chain.from_iterable(map(_scan_file, in_package))
    if names and subfolders:
        progress.announce(f"The subfolders of {printable(folder)} are read only when named.")
    names.sort(key=natural_key, reverse=newest_first)
    return _scan_files(os.path.join(folder, ""), names)


def _apple_messages(package: str) -> Iterator[str]:
    """Apple Mail spreads a mailbox over folders inside NAME.mbox. One that is itself so named is another mailbox."""
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = [name for name in subfolders if not name.endswith(".mbox") and name != "Attachments"]
        yield from (os.path.join(folder, name) for name in names if name.endswith(".emlx") and name[0] != ".")


def _maildir_ref(path: str) -> MessageRef:
    return MessageRef(path, marks=marks.of_maildir_file(path))


def _is_one_message(path: str) -> bool:
    """Whether a file's name or place says that it is no mbox."""
    return path.lower().endswith((".eml", ".emlx")) or maildir.is_holder(os.path.dirname(path))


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
        if is_crowded and (name.isdigit() or not _WORTH_OPENING.search(name)):
            yield MessageRef(prefix + name)
        else:
            yield from _scan_file(prefix + name)


def _scan_file(path: str) -> Iterator[MessageRef]:
    try:
        if path.lower().endswith(".emlx"):
            return iter([MessageRef(path, marks=marks.of_emlx_file(path))])
        opening = b"" if path.lower().endswith(".eml") else _opening(path)
        if formats.is_compressed(opening) and _unpacks_to_mbox(path):
            log_skipped(MessageRef(path), OSError(errno.EBADMSG, f"It {_COMPRESSED_MBOX}"))
            return iter(())
    except OSError:
        opening = b""  # Whoever reads the message reports why it cannot be read.
    start = mbox.first_envelope(opening)
    return iter([MessageRef(path)]) if start is None else _scan_mbox(path, start)


def _scan_mbox(path: str, start: int) -> Iterator[MessageRef]:
    with open(path, "rb", buffering=0) as file:
        spans = mbox.spans(file, start)
        first_two = list(itertools.islice(spans, 2))
        if len(first_two) == 1:
            yield MessageRef(path, marks=first_two[0].marks)
        else:
            for number, span in enumerate(itertools.chain(first_two, spans), 1):
                yield MessageRef(path, number, span, span.marks)


def _unpacks_to_mbox(path: str) -> bool:
    """Such a file could not be read from the middle, which is how references to an mbox's messages work."""
    return len(mbox.spans_in(MessageRef(path).read())) > 1


def _opening(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, formats.OPENING_BYTES)
    finally:
        os.close(descriptor)


def _refuse_other_formats(path: str) -> None:
    opening = _opening(path)
    if reason := formats.why_not_mail(opening):
        raise InputError(f"{path} {reason}.")
    if formats.is_compressed(opening):
        try:
            if not _is_one_message(path) and _unpacks_to_mbox(path):
                raise InputError(f"{path} {_COMPRESSED_MBOX}.")
        except OSError as error:
            raise InputError(f"{path} cannot be read. {error.strerror}.") from error
    elif b"\n" not in opening and opening.count(b"\r") > 1:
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
