"""Which label each message gets, when a person names some paths as spam and others as ham.

A path that is named as ham often holds more than ham: Gmail's Takeout file has Spam, Trash and Sent in it, and so
has a mail program's folder of mboxes. A path that is named as spam never gives ham.
"""

import functools
import os
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, Protocol, TypeVar

from mailmargin.spam.folders.roles import Role, role_of_file
from mailmargin.spam.sources import maildir
from mailmargin.spam.sources.index import Labelled
from mailmargin.spam.sources.paths import scan
from mailmargin.spam.sources.refs import MessageRef
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath

# Why a message did not simply get the label of its path.
Reason = Literal[
    "gone", "junk", "bin", "drafts", "sent", "aside", "not in Gmail's Spam", "also in Junk", "also named as spam"
]

_MBOX_SUFFIX = re.compile(r"\.mbo?x$", re.IGNORECASE)
MAILBOX_NAME = re.compile(r"[^\d.]+(?:\.mbo?x)?", re.IGNORECASE)  # Such as Junk, and unlike a saved message's.


class _Lesson(Protocol):
    @property
    def identity(self) -> bytes: ...
    @property
    def spam(self) -> bool: ...


L = TypeVar("L", bound=_Lesson)


class SortedMail:
    """The messages of the paths with their labels, found as they are asked for. The paths are checked at once.

    A message that is met under both labels is spam if it lies in Junk, and else ham. That takes its identity, so the
    lessons must pass through `settle` once they are read. `sent` and `exceptions` fill up on the way.
    """

    def __init__(self, spam: Iterable[StrPath], ham: Iterable[StrPath]) -> None:
        ham_paths = [os.fspath(path) for path in ham]
        self._real_ham_paths = set(map(os.path.realpath, ham_paths))
        spam_paths = [os.fspath(path) for path in spam if not self._is_also_ham(os.fspath(path))]
        self._spam = [(path, scan([path], with_gone=True)) for path in spam_paths]
        self._ham = [(path, scan([path], with_gone=True)) for path in ham_paths]
        self._all_spam_is_junk = all(map(self._is_junk, spam_paths))
        self.sent: list[MessageRef] = []
        self.exceptions = Counter[Reason]()

    def __iter__(self) -> Iterator[Labelled]:
        """If only some of the spam lies in Junk, that comes after the ham, which is how `settle` knows it."""
        held_back = []
        for ref, place in self._placed():
            if place == "junk" and not self._all_spam_is_junk:
                held_back.append(ref)
            else:
                yield Labelled("ham" if place == "ham" else "spam", ref)
        yield from (Labelled("spam", ref) for ref in held_back)

    def settle(self, lessons: Iterable[L]) -> Iterator[L]:
        """The lessons, without the ham that has been met in Junk. Of the rest, a message's last label stands."""
        import numpy as np

        junk: set[int] = set()
        other_spam = array("Q")
        ham = array("Q")
        for lesson in lessons:
            key = int.from_bytes(lesson.identity[: ham.itemsize])  # So that a million lessons take little memory.
            if not lesson.spam:
                ham.append(key)
            elif self._all_spam_is_junk or ham:
                junk.add(key)
            else:
                other_spam.append(key)
            if lesson.spam or key not in junk:
                yield lesson
        self.exceptions["also in Junk"] = len(junk.intersection(ham))
        self.exceptions["also named as spam"] = len(set(np.intersect1d(ham, other_spam).tolist()) - junk)

    def _placed(self) -> Iterator[tuple[MessageRef, Literal["junk", "other spam", "ham"]]]:
        for path, refs in self._spam:
            is_junk = self._is_junk(path)
            for ref in self._spam_in(refs):
                yield ref, "junk" if is_junk or _role_within(path, ref) == "junk" else "other spam"
        for path, refs in self._ham:
            for ref in self._present(refs):
                match role := _role_within(path, ref):
                    case "junk" | "bin" | "drafts" | "sent" | "aside":
                        self.exceptions[role] += 1
                    case _:
                        yield ref, "ham"
                if role == "junk":
                    yield ref, "junk"
                elif role == "sent":
                    self.sent.append(ref)

    def _is_also_ham(self, spam_path: str) -> bool:
        if os.path.realpath(spam_path) not in self._real_ham_paths:
            return False
        if not mixes_junk_with_other_mail(spam_path):
            raise InputError(f"{spam_path} is named as both spam and ham. Give each its own mail.")
        return True

    def _is_junk(self, spam_path: str) -> bool:
        """Whether its name says so, or it was picked out from a folder of ham."""
        folder, name = os.path.split(os.path.realpath(spam_path))
        if folder in self._real_ham_paths:
            return True
        for _ in range(2):  # From a Maildir's file to `cur`, and from there to the folder's own name.
            if maildir.is_holder(folder) or maildir.is_holder(name):
                folder, name = os.path.split(folder)
        return _role_of_name(name) in ("junk", "aside")

    def _spam_in(self, refs: Iterable[MessageRef]) -> Iterator[MessageRef]:
        """A Takeout file with no Spam in it is a label of its owner's. One with some is the whole account."""
        has_gmail_spam = False
        other_gmail = []
        for ref in self._present(refs):
            if ref.marks.gmail_role == "junk":
                has_gmail_spam = True
            if ref.marks.gmail_role in (None, "junk"):
                yield ref
            else:
                other_gmail.append(ref)
        if not has_gmail_spam:
            yield from other_gmail
        elif other_gmail:
            self.exceptions["not in Gmail's Spam"] += len(other_gmail)

    def _present(self, refs: Iterable[MessageRef]) -> Iterator[MessageRef]:
        for ref in refs:
            if ref.marks.is_gone:
                self.exceptions["gone"] += 1
            else:
                yield ref


def holds_junk(path: str) -> bool:
    """Whether some of the mail in a path that is named as ham lies in Junk."""
    return any(_role_within(path, ref) == "junk" for ref in scan([path], allow_empty=True))


def mixes_junk_with_other_mail(path: str) -> bool:
    return holds_junk(path) and any(_role_within(path, ref) != "junk" for ref in scan([path]))


def _role_within(path: str, ref: MessageRef) -> Role:
    """Where a message lies, by Gmail's labels or by the name of its mbox. The name of `path` itself does not count."""
    if ref.marks.gmail_role:
        return ref.marks.gmail_role
    if len(ref.path) <= len(path):
        return "filed"
    name = ref.path.rpartition(os.sep)[2]
    return _role_of_name(name) if ref.number or MAILBOX_NAME.fullmatch(name) else "filed"


@functools.lru_cache(256)
def _role_of_name(name: str) -> Role:
    """Such as `Junk`, `Spam.mbox` or a Maildir's `.INBOX.Junk`."""
    return role_of_file(_MBOX_SUFFIX.sub("", name))
