"""One pass over a mailbox: find what has changed since the last, and teach what it means.

The lessons are stored before the journal is committed. Teaching one twice is harmless, but the journal must never say
that a lost one was taught. A message that could not be read is not noted at all, so the next pass asks for it again.
"""

import dataclasses
import itertools
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from mailmargin.spam.filter import Filter
from mailmargin.spam.folders import rules
from mailmargin.spam.lessons.fact_kinds import JOURNAL_STAMPS
from mailmargin.spam.results import Label
from mailmargin.spam.sync import evidence
from mailmargin.spam.sync.changes import Change, list_changes
from mailmargin.spam.sync.journal import Journal, State
from mailmargin.spam.sync.keys import OPENING_BYTES, keys_of
from mailmargin.spam.sync.mailbox import Allowance, Folder, FolderError, Item, Mail, Mailbox, MailboxError, Name
from mailmargin.spam.sync.notes import Notes, Observer
from mailmargin.spam.verdicts.senders import Senders
from mailmargin.support import progress
from mailmargin.support.text import printable

_WORTH_WORKERS = 2000  # Messages. Fewer are parsed sooner than processes are started for them.
# Mail of several folders is put in order of arrival a stretch at a time.
_STRETCH_MESSAGES = 2000
_STRETCH_BYTES = 16 << 20

_log = logging.getLogger("mailmargin")

T = TypeVar("T")
Lesson = tuple[bytes, Label]


@dataclasses.dataclass
class Findings:
    first_run: bool = False
    new_folders: list[Folder] = dataclasses.field(default_factory=list)
    learned: Counter[str] = dataclasses.field(default_factory=Counter)  # By label, with the corrections.
    corrected: int = 0
    withdrawn: int = 0
    sent: int = 0
    passed_over: int = 0
    emptied_into: dict[str, int] = dataclasses.field(default_factory=dict)  # Junk's messages, by where they went.
    failed_folders: list[str] = dataclasses.field(default_factory=list)
    proposed_server: str | None = None


class _Wanted(NamedTuple):
    item: Item
    change: Change


class Survey:
    """If the mailbox goes out of reach, `run` keeps what it has read, and then raises the `MailboxError`."""

    def __init__(self, mailbox: Mailbox, spam_filter: Filter, journal: Journal, observer: Observer | None = None):
        self.findings = Findings()
        self._mailbox = mailbox
        self._filter = spam_filter
        self._journal = journal
        has_views = any(folder.role == "view" for folder in mailbox.folders)
        self._knows_spam = spam_filter.judge().manifest.spam > 0
        self._notes = Notes(journal, observer, has_views=has_views, knows_spam=self._knows_spam)
        self._allowances = dict(mailbox.allowances)
        self._failure: MailboxError | None = None

    def run(self) -> Findings:
        try:
            self._run()
            self._journal.commit()
        finally:
            self._journal.rollback()
        if self._failure is not None:
            raise self._failure
        return self.findings

    def _run(self) -> None:
        findings, journal = self.findings, self._journal
        if int(self._filter.facts.read(JOURNAL_STAMPS).get(journal.name, 0)) < journal.stamp:
            journal.forget_teaching(with_all_junk=not self._knows_spam)
        findings.first_run = not any(folder.surveyed for folder in journal.folders().values())
        changes, misread = list_changes(self._mailbox, journal, self._skipping_on_failure)
        findings.new_folders = [change.folder for change in changes if change.is_first]
        self._withdraw(misread.inferred)
        self._withdraw_rescues(misread.rescued)
        findings.sent = Senders(self._filter).record_sent(self._until_failure(self._note_other_mail(changes)))
        n_jobs = None if sum(len(change.wanted) for change in changes) >= _WORTH_WORKERS else 1
        if lessons := _unless_empty(self._until_failure(self._inferred_lessons(changes))):
            self._filter.infer(lessons, n_jobs=n_jobs)
        findings.emptied_into = self._notes.set_emptied_junk_aside()
        if corrections := _unless_empty(self._until_failure(self._read_corrections())):
            self._filter.learn_many(corrections, n_jobs=n_jobs)
        findings.learned, findings.corrected = self._notes.learned, self._notes.corrected
        if changes and self._failure is None:
            self._finish(changes)
        self._withdraw(self._notes.stale_lessons)
        if findings.first_run and self._notes.recent_ham:
            findings.proposed_server = Senders(self._filter).propose_server(self._notes.recent_ham)
        if findings.learned or findings.sent:
            journal.set_stamp(max(time.time_ns(), journal.stamp + 1))
            self._filter.facts.write(JOURNAL_STAMPS, {journal.name: str(journal.stamp)})

    def _finish(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if change.folder.name not in self.findings.failed_folders:
                change.finish(self._journal)
        if not self.findings.failed_folders:  # Or what seems to be gone may lie in one of those.
            self._withdraw(self._journal.take_thrown_away())
        self._journal.expire()

    def _withdraw(self, identities: Sequence[bytes]) -> None:
        if identities:
            self.findings.withdrawn += self._filter.forget_inferred(identities)

    def _withdraw_rescues(self, identities: Sequence[bytes]) -> None:
        """Except those that the owner has since taught as spam."""
        labels = self._filter.taught_labels() if identities else {}
        for identity in identities:
            if labels.get(identity) == "ham" and self._filter.relabel(identity, b"", None):
                self.findings.withdrawn += 1

    # Reading

    def _note_other_mail(self, changes: Sequence[Change]) -> Iterator[bytes]:
        """Note the mail that teaches no label, so that a view's repeats of it are known. Yields the heads in Sent."""
        for change in changes:
            if change.folder.role not in rules.TEACHING:
                for mail in self._read_heads(change):
                    self._notes.keep_unread(change, mail, State.IGNORED, None, keys_of(mail.raw).head)
                    if change.folder.role == "sent":
                        yield mail.raw

    def _inferred_lessons(self, changes: Sequence[Change]) -> Iterator[Lesson]:
        # Junk is first, since a message that lies there and elsewhere too is spam.
        for roles in (["junk"], ["inbox", "filed"]):
            yield from self._examine([change for change in changes if change.folder.role in roles])
        for change in changes:
            if change.folder.role == "view":
                self._set_repeats_aside(change)
                yield from self._examine([change])

    def _set_repeats_aside(self, view: Change) -> None:
        """Spare reading the mail that a view only repeats. It waits until it has left the folder where it lies."""
        for mail in self._read_heads(view):
            head_key = keys_of(mail.raw).head
            if twins := self._journal.copies_like(head_key):
                finding = evidence.find_for_repeat({twin.role for twin in twins})
                self._notes.keep_unread(view, mail, finding.state, twins[0].key, head_key)
        view.wanted -= self._journal.repeats_in(view.folder.name)

    def _read_heads(self, change: Change) -> Iterator[Mail]:
        with self._skipping_on_failure(change.folder.name):
            yield from self._mailbox.read_heads(change.folder, sorted(change.wanted.difference(change.known)))

    def _examine(self, changes: Sequence[Change]) -> Iterator[Lesson]:
        """The lessons that these folders' wanted mail holds, oldest first."""
        wanted = self._newest_allowed(changes)
        if not wanted:
            return
        with progress.task("Reading", len(wanted)) as bar:
            for stretch in _stretches(wanted):
                for change, mail in self._read_stretch(stretch):
                    self._renew_old_key(change, mail)
                    if label := self._notes.consider(change, mail):
                        yield mail.raw, label
                bar.advance(len(stretch))

    def _newest_allowed(self, changes: Sequence[Change]) -> list[_Wanted]:
        """As much of the newest wanted mail as the mailbox allows, oldest first. The rest is passed over for good."""
        candidates = []
        for change in changes:
            with self._skipping_on_failure(change.folder.name):
                candidates += [
                    _Wanted(item, change) for item in self._mailbox.items(change.folder, sorted(change.wanted))
                ]
        candidates.sort(key=lambda wanted: wanted.item.arrived)
        allowed = []
        for wanted in reversed(candidates):
            item, change = wanted
            flags = change.listing.flags[item.name]
            meaning = rules.meaning_of_place(change.folder.role, flags)
            left = self._allowances[meaning]
            if left.messages >= 1 and left.size >= item.size:
                self._allowances[meaning] = Allowance(left.messages - 1, left.size - item.size)
                allowed.append(wanted)
            else:
                known = change.known.get(item.name)
                keys = (known.key, known.head_key) if known else (None, None)
                self._notes.keep_unread(change, Mail(item.name, flags, int(item.arrived), b""), State.IGNORED, *keys)
                self.findings.passed_over += 1
        return allowed[::-1]

    def _read_stretch(self, stretch: Sequence[_Wanted]) -> Iterator[tuple[Change, Mail]]:
        names = defaultdict(list)
        for item, change in stretch:
            names[change].append(item.name)
        found: dict[tuple[Change, Name], Mail] = {}
        for change in names:
            if change.folder.name not in self.findings.failed_folders:
                with self._skipping_on_failure(change.folder.name):
                    found |= {(change, mail.name): mail for mail in self._mailbox.read(change.folder, names[change])}
        return ((change, found[change, item.name]) for item, change in stretch if (change, item.name) in found)

    def _read_corrections(self) -> Iterator[Lesson]:
        """Whole, so that a correction replaces the lesson that any other way of teaching gave the message."""
        for change, labels in self._notes.corrections.items():
            with self._skipping_on_failure(change.folder.name):
                for mail in self._mailbox.read(change.folder, list(labels), whole=True):
                    self._notes.note_correction(change, mail, labels[mail.name])
                    yield mail.raw, labels[mail.name]

    def _renew_old_key(self, change: Change, mail: Mail) -> None:
        """A journal of format 1 knew a long message by a hash of all of it."""
        if len(mail.raw) >= OPENING_BYTES and self._journal.may_have_old_key(mail.arrived):
            with self._skipping_on_failure(change.folder.name):
                for whole in self._mailbox.read(change.folder, [mail.name], whole=True):
                    self._journal.change_key(keys_of(whole.raw, limit=None).delivery, keys_of(mail.raw).delivery)

    # Failures

    def _until_failure(self, stream: Iterator[T]) -> Iterator[T]:
        """Ends the stream quietly, so that whoever takes it keeps what has come."""
        if self._failure is None:
            try:
                yield from stream
            except MailboxError as error:
                self._failure = error

    @contextmanager
    def _skipping_on_failure(self, folder: str) -> Iterator[None]:
        try:
            yield
        except FolderError as error:
            _log.warning("%s", printable(f"Skipped the folder {folder}: {error}"))
            self.findings.failed_folders.append(folder)


def _stretches(wanted: Iterable[_Wanted]) -> Iterator[list[_Wanted]]:
    stretch: list[_Wanted] = []
    size = 0
    for one in wanted:
        stretch.append(one)
        size += one.item.size
        if len(stretch) >= _STRETCH_MESSAGES or size >= _STRETCH_BYTES:
            yield stretch
            stretch, size = [], 0
    if stretch:
        yield stretch


def _unless_empty(lessons: Iterator[Lesson]) -> Iterator[Lesson] | None:
    """A pass with nothing to teach should not load the solver."""
    first = next(lessons, None)
    return None if first is None else itertools.chain([first], lessons)
