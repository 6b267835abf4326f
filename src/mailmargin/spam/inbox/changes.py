"""What the user does on the page, told as it really went, and how to take each thing back.

A change has a number, and is undone by that number, so that one tab cannot undo another's work. Each step of an undo
first checks that nobody has changed the same thing since.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal, NamedTuple, TypeVar

from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.views.senders import address_of
from mailmargin.spam.lessons.undo import Receipt
from mailmargin.spam.results import Label
from mailmargin.spam.verdicts.senders import Senders, parse_entry
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

T = TypeVar("T")
Listing = Literal["accepted", "blocked"] | None

UNDO_DEPTH = 1000  # Changes, of all tabs together.
_SUBJECT_CHARACTERS = 36  # Of a message's name in a report, which must fit a phone.

_LABEL_WORDS = {"spam": "spam", "ham": "not spam"}


class Outcome(NamedTuple):
    text: str
    rows: Sequence[int]  # Those that it changed.
    number: int | None  # To undo it by; None if there is nothing to undo.
    round: int | None  # The round of `Shifts` that holds the other verdicts that it changed.


@dataclasses.dataclass
class _Change:
    number: int
    text: str = ""
    rows: list[int] = dataclasses.field(default_factory=list)
    # Taken last first. A step returns False, and does nothing, if its subject has been changed since.
    undo_steps: list[Callable[[], bool]] = dataclasses.field(default_factory=list)
    failures: list[InputError] = dataclasses.field(default_factory=list)


class Changes:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._senders = Senders(review.filter)
        self._history: dict[int, _Change] = {}
        self._numbers = itertools.count()

    def mark(self, rows: Sequence[int], label: Label | None, typical: Mapping[int, bool]) -> Outcome:
        """`typical` says of some rows that they were picked at random, or else for their margins."""
        with self._making() as change:
            self._teach(change, rows, label, typical)
            if change.rows:
                name = self._name(change.rows)
                change.text = f"Marked {name} as {_LABEL_WORDS[label]}." if label else f"Forgot the mark on {name}."
        state = f"already marked as {_LABEL_WORDS[label]}" if label else "not marked"
        outcome = self._outcome(change, f"{self._name(rows)}: {state}")
        unchanged = len(rows) - len(change.rows) - len(change.failures)
        if change.rows and unchanged:
            return outcome._replace(text=f"{outcome.text} {unchanged:,} more: {state}.")
        return outcome

    def move(self, rows: Sequence[int], to_junk: bool) -> Outcome:
        """Either way it teaches, as it does in a mail program."""
        where = "Junk" if to_junk else "the Inbox"
        label: Label = "spam" if to_junk else "ham"
        with self._making() as change:
            moved = []
            for row in rows:
                with self._going_on(change):
                    if self._set(change, partial(self._is_in_junk, row), partial(self._move_one, row), to_junk):
                        moved.append(row)
                        change.text = f"Moved {self._name(moved)} to {where}, as {_LABEL_WORDS[label]}."
            self._teach(change, moved, label, {})
            change.rows = moved
        return self._outcome(change, f"{self._name(rows)}: already in {where}")

    def list_senders_of(self, rows: Sequence[int], listing: Listing) -> Outcome:
        addresses = {address for head in self._review.catalog.heads.read(rows) if (address := address_of(head))}
        if not addresses:
            raise InputError("This mail has no single From address to put on a list.")
        return self.list_senders(sorted(addresses), listing, rows)

    def list_senders(self, entries: Sequence[str], listing: Listing, rows: Sequence[int] = ()) -> Outcome:
        """Put addresses or domains on a list, or with None take them off."""
        entries = [parse_entry(entry) for entry in entries]
        with self._making() as change:
            changed = [
                entry
                for entry in entries
                if self._set(change, partial(self._listing_of, entry), partial(self._list_one, entry), listing)
            ]
            who = changed[0] if len(changed) == 1 else count(len(changed), "sender")
            change.text = f"{(listing or 'removed').capitalize()} {who}."
            change.rows = list(rows)
        return self._outcome(change, f"{', '.join(entries[:3])}: {f'already {listing}' if listing else 'not listed'}")

    def trust(self, server: str, trusted: bool) -> Outcome:
        def is_trusted() -> bool:
            return server in self._senders.trusted_servers()

        def set_trust(wanted: bool) -> None:
            (self._senders.trust if wanted else self._senders.distrust)([server])

        with self._making() as change:
            change.text = f"Trusted {server}." if trusted else f"Stopped trusting {server}."
            self._set(change, is_trusted, set_trust, trusted)
        return self._outcome(change, f"{server}: {'already' if trusted else 'not'} trusted")

    def set_thresholds(self, margins: Mapping[str, float | None]) -> Outcome:
        """`margins` has fields of `Settings`. None leaves a threshold to the filter."""
        spam_filter = self._review.filter

        def current() -> Mapping[str, float | None]:
            return {name: getattr(spam_filter.settings, name) for name in margins}

        with self._making() as change:
            own = [f"the {name.replace('_', ' ')} to {at:+.2f}" for name, at in margins.items() if at is not None]
            change.text = f"Set {' and '.join(own)}." if own else "Left the thresholds to the filter."
            self._set(change, current, lambda wanted: spam_filter.configure(**wanted), margins)
        return self._outcome(change, "the thresholds were so already")

    def undo(self, number: int) -> Outcome:
        change = self._history.get(number)
        if change is None:
            return Outcome("That has been undone already, or is too old to undo.", [], None, None)
        steps = len(change.undo_steps)
        try:
            with suppress(InputError):  # Such as a moved message that has since been deleted.
                while change.undo_steps and change.undo_steps[-1]():
                    change.undo_steps.pop()
        finally:  # After a failure of the store or the server, the rest can be tried again.
            if len(change.undo_steps) < steps:
                self._review.note_own_change(change.rows)
        del self._history[number]
        what = change.text[0].lower() + change.text[1:]
        if len(change.undo_steps) == steps:
            return Outcome(f"Not undone, since it has been changed elsewhere: {what}", change.rows, None, None)
        how = "Undone in part, since the rest has been changed elsewhere" if change.undo_steps else "Undone"
        return Outcome(f"{how}: {what}", change.rows, None, self._review.shifts.round)

    @contextmanager
    def _making(self) -> Iterator[_Change]:
        """Whatever part of a change gets done is ranked, even if the rest fails."""
        change = _Change(next(self._numbers))
        try:
            yield change
        finally:
            if change.undo_steps:
                self._review.note_own_change(change.rows)
                self._history[change.number] = change
                if len(self._history) > UNDO_DEPTH:
                    del self._history[min(self._history)]

    @contextmanager
    def _going_on(self, change: _Change) -> Iterator[None]:
        """One message that cannot be changed does not stop the others."""
        try:
            yield
        except InputError as error:
            change.failures.append(error)

    def _outcome(self, change: _Change, why_unchanged: str) -> Outcome:
        if not change.undo_steps:
            if change.failures:
                raise change.failures[0]
            return Outcome(f"Nothing changed ({why_unchanged}).", [], None, None)
        text = change.text
        if change.failures:
            text += f" That left out {count(len(change.failures), 'message')}: {change.failures[0]}"
        return Outcome(text, change.rows, change.number, self._review.shifts.round)

    def _set(self, change: _Change, read: Callable[[], T], write: Callable[[T], object], wanted: T) -> bool:
        """Give something a new value, in a way that can be undone. Returns False if it had that value already."""
        before = read()
        if before == wanted:
            return False

        def restore() -> bool:
            if read() != wanted:
                return False
            write(before)
            return True

        write(wanted)
        change.undo_steps.append(restore)
        return True

    def _teach(self, change: _Change, rows: Sequence[int], label: Label | None, typical: Mapping[int, bool]) -> None:
        """From what the catalog kept, so the lesson is the message that was shown, whatever the mailbox now holds."""
        review = self._review
        receipts: list[Receipt] = []
        earlier: dict[bytes, Label | None] = {}

        def restore() -> bool:
            if not review.filter.undo(*receipts):
                return False
            for identity, earlier_label in earlier.items():
                review.scores.note_mark(identity, earlier_label)
            return True

        for row in rows:
            identity = review.catalog.entries[row].identity
            if identity is None:
                change.failures.append(InputError("A message that cannot be read cannot be marked."))
            elif identity in earlier:  # A copy of one that this change has marked.
                change.rows.append(row)
            elif receipt := review.filter.relabel(
                identity, review.catalog.excerpt(row), label, typical=typical.get(row)
            ):
                if not receipts:
                    change.undo_steps.append(restore)
                receipts.append(receipt)
                earlier[identity] = receipt.label_before
                change.rows.append(row)
                review.scores.note_mark(identity, label)

    def _is_in_junk(self, row: int) -> bool:
        return self._review.mail.in_junk(self._review.catalog.entries[row].key)

    def _move_one(self, row: int, to_junk: bool) -> None:
        catalog = self._review.catalog
        catalog.rename(row, self._review.mail.move(catalog.entries[row].key))

    def _listing_of(self, entry: str) -> Listing:
        if entry in self._senders.accepted():
            return "accepted"
        return "blocked" if entry in self._senders.blocked() else None

    def _list_one(self, entry: str, listing: Listing) -> None:
        put = {"accepted": self._senders.allow, "blocked": self._senders.block, None: self._senders.remove}[listing]
        put([entry])

    def _name(self, rows: Sequence[int]) -> str:
        if len(rows) != 1:
            return count(len(rows), "message")
        entry = self._review.catalog.entries[rows[0]]
        name = entry.subject or entry.name or "No subject"
        return f"“{name if len(name) <= _SUBJECT_CHARACTERS else name[: _SUBJECT_CHARACTERS - 1] + '…'}”"
