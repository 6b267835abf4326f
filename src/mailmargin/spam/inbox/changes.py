"""What the user does on the page, how to take each thing back, and how many verdicts it changed."""

import dataclasses
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.results import Label
from mailmargin.spam.verdicts.authentication import sole_author
from mailmargin.spam.verdicts.senders import Senders, parse_entry
from mailmargin.support.errors import InputError, MailmarginError

UNDO_DEPTH = 1000

_MARK_WORDS = {"spam": "Marked {} as spam.", "ham": "Marked {} as not spam.", None: "Forgot the mark on {}."}


@dataclasses.dataclass
class Change:
    text: str
    rows: Sequence[int]
    is_rule: bool = False
    caveat: str = ""
    undo_steps: list[Callable[[], object]] = dataclasses.field(default_factory=list)


class Changes:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._history: deque[Change] = deque(maxlen=UNDO_DEPTH)
        self._last: Change | None = None
        self._bands_before = np.empty(0, np.int8)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def mark(self, rows: Sequence[int], label: Label | None, typical: Container[int] = ()) -> None:
        """The rows in `typical` enter the filter's record."""
        with self._making(Change(_MARK_WORDS[label].format(_messages(len(rows))), rows)) as change:
            self._for_each(change, lambda row: self._mark_one(change, label, row, typical=row in typical))

    def accept_senders(self, rows: Sequence[int]) -> None:
        heads = self._review.catalog.heads.read(rows)
        entries = {parse_entry(author) for head in heads if (author := sole_author(head))}
        addresses = sorted(entry for entry in entries if "@" in entry)  # `From: *@example.org` reads as a whole domain.
        if not addresses:
            raise InputError("There is no single From address to accept.")
        senders = Senders(self._review.filter)
        who = addresses[0] if len(addresses) == 1 else f"{len(addresses)} senders"
        with self._making(Change(f"Accepted {who}.", rows, is_rule=True)) as change:
            if added := senders.allow(addresses):
                change.undo_steps.append(partial(senders.remove, added))
        if why_off := senders.why_off():
            change.caveat = f" But the rule is off. {why_off.rstrip('.')}."
        elif not self._review.scores.accepted[list(rows)].any():
            change.caveat = " Your mail server did not vouch for this mail, so the rule does not cover it."

    def move(self, rows: Sequence[int]) -> None:
        """Into Junk, or out of it if the first of `rows` is there. Either teaches, as it does in a mail program."""
        mail, entries = self._review.mail, self._review.catalog.entries
        rescue = mail.in_junk(entries[rows[0]].ref)

        def move_one(row: int) -> None:
            if mail.in_junk(entries[row].ref) == rescue:
                self._move_one(row)
                change.undo_steps.append(partial(self._move_one, row))
            self._mark_one(change, "ham" if rescue else "spam", row)

        where = "the Inbox, as not spam" if rescue else "Junk, as spam"
        with self._making(Change(f"Moved {_messages(len(rows))} to {where}.", rows)) as change:
            self._for_each(change, move_one)

    def set_threshold(self, margin: float | None) -> None:
        spam_filter = self._review.filter
        before = spam_filter.settings.spam_threshold
        text = "Left the threshold to the filter." if margin is None else f"Set the threshold to {margin:+.2f}."
        with self._making(Change(text, [])) as change:
            spam_filter.configure(spam_threshold=margin)
            change.undo_steps.append(partial(spam_filter.configure, spam_threshold=before))

    def undo(self) -> Sequence[int]:
        """Take back the last change, and return the rows that it was about."""
        if not self._history:
            raise InputError("There is nothing to undo.")
        undone = self._history.pop()
        with self._making(Change(f"Undone: {undone.text[0].lower()}{undone.text[1:]}", undone.rows, undone.is_rule)):
            try:
                while undone.undo_steps:
                    undone.undo_steps[-1]()
                    undone.undo_steps.pop()
            except InputError:  # Its message is gone, so that step can never be taken back.
                undone.undo_steps.pop()
                raise
            finally:
                if undone.undo_steps:
                    self._history.append(undone)
        return undone.rows

    def outcome(self) -> dict[str, Any] | None:
        """The last change, and how many other messages it has moved into each verdict so far."""
        if self._last is None:
            return None
        scores, before = self._review.scores, self._bands_before
        now = scores.bands()[: len(before)]
        moved = now != before
        moved[list(self._last.rows)] = False
        changed = {band.name: int(np.count_nonzero(now[moved] == band)) for band in Band}
        text, undoable = self._last.text + self._last.caveat, bool(self._last.undo_steps)
        return {"text": text, "undoable": undoable, "changed": changed, "final": not scores.stale}

    @contextmanager
    def _making(self, change: Change) -> Iterator[Change]:
        """Whatever part of a change gets done is ranked, and can be undone, even if the rest fails."""
        self._last, self._bands_before = None, self._review.scores.bands()
        try:
            yield change
            self._last = change
        finally:
            if change.undo_steps:
                self._history.append(change)
            self._review.rerank(change.rows, rules_changed=change.is_rule)

    def _for_each(self, change: Change, act: Callable[[int], None]) -> None:
        """One message that has gone does not stop the others."""
        failures: list[MailmarginError] = []
        for row in change.rows:
            try:
                act(row)
            except InputError as error:
                failures.append(error)
        if len(failures) == len(change.rows):
            raise failures[0]
        if failures:
            change.caveat = f" That left out {_messages(len(failures))}: {failures[0]}"

    def _mark_one(self, change: Change, label: Label | None, row: int, *, typical: bool = False) -> None:
        before = self._review.scores.mark(row)
        # However it was found, good mail that was called spam must count, since that raises the threshold.
        misfiled = label == "ham" and before is None and self._bands_before[row] == Band.spam
        if label != before:
            self._teach(row, label, typical=typical or misfiled)
            change.undo_steps.append(partial(self._teach, row, before))

    def _teach(self, row: int, label: Label | None, *, typical: bool = False) -> None:
        raw = self._review.read(row)
        if label is None:
            self._review.filter.forget(raw)
        else:
            self._review.filter.learn(raw, label, typical=typical)
        self._review.scores.note_mark(row, label)

    def _move_one(self, row: int) -> None:
        entries = self._review.catalog.entries
        entries[row] = entries[row]._replace(ref=self._review.mail.move(entries[row].ref))


def _messages(count: int) -> str:
    return "1 message" if count == 1 else f"{count:,} messages"
