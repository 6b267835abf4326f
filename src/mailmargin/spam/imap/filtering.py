"""One pass over an account: learn what the user did since the last, then mark new mail and, if asked, move spam."""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from mailmargin.spam.filter import Filter
from mailmargin.spam.folders.rules import MOVED
from mailmargin.spam.imap import keywords
from mailmargin.spam.imap.connection import ImapConnection
from mailmargin.spam.imap.mailbox import AccountMailbox
from mailmargin.spam.message import read_message
from mailmargin.spam.results import Label, Scored
from mailmargin.spam.sync.journal import Copy, History, Journal, State
from mailmargin.spam.sync.mailbox import Folder, Mail, Name
from mailmargin.spam.sync.survey import Findings, Survey
from mailmargin.support.errors import InputError

_VERDICT_KEYWORDS = frozenset(keyword.lower() for keyword in keywords.VERDICTS.values())
_OPENINGS_AT_ONCE = 64  # 16 MiB at most.


@dataclasses.dataclass
class Outcome:
    findings: Findings
    keeps_keywords: bool = True
    marked: Counter[str] = dataclasses.field(default_factory=Counter)
    suspects: list[Scored] = dataclasses.field(default_factory=list)  # Those marked spam or unsure.
    moved: int = 0
    held_back: str | None = None  # Why nothing may be moved yet.


class _Tag(NamedTuple):
    uid: Name
    flags: frozenset[str]  # That it has now.
    label: str


class Pass:
    """`dry_run` opens folders read-only; the caller supplies a filter and a journal that it can throw away."""

    def __init__(
        self, connection: ImapConnection, spam_filter: Filter, journal: Journal, *, move: bool, dry_run: bool
    ) -> None:
        self._connection = connection
        self._filter = spam_filter
        self._journal = journal
        self._move = move
        self._dry_run = dry_run
        self._before = journal.folders()
        validities = {name: folder.bookmark.validity for name, folder in self._before.items()}
        self._mailbox = AccountMailbox(connection, validities)
        self._survey = Survey(self._mailbox, spam_filter, journal, self._observe)
        self._unjudged: dict[str, dict[Name, Mail]] = defaultdict(dict)  # By folder. The allowance bounds its size.
        self._decided: dict[str, list[_Tag]] = defaultdict(list)
        self.outcome = Outcome(self._survey.findings)

    def run(self) -> None:
        """If it raises, `outcome` still says what was done."""
        junk = self._connection.folders.junk
        if self._move and junk is None:
            raise InputError("The account has no Junk folder to move spam to. Create one, or name it with --junk.")
        inboxes = [folder for folder in self._mailbox.folders if folder.role == "inbox"]
        cut_short = {inbox: [copy for copy in self._journal.open_cases(inbox.name) if copy.moving] for inbox in inboxes}
        failed = self._survey.run().failed_folders
        if self._move:
            self.outcome.held_back = self._filter.why_unfit_to_move()
        try:
            for folder in self._mailbox.folders:
                if folder.name in self._decided:
                    self._record_decisions(folder)
            for inbox in inboxes:
                if inbox.name not in failed:
                    judged = self._judge_new_mail(inbox)
                    if junk is not None and junk not in failed:
                        self._finish_moves(inbox, cut_short[inbox])
                        self._move_spam(inbox, junk, judged)
        finally:
            self._journal.rollback()

    def _observe(self, copy: Copy, mail: Mail, label: Label | None) -> None:
        if label is None:
            if copy.role == "inbox" and copy.state != State.TAUGHT and copy.verdict is None:
                self._unjudged[copy.folder][mail.name] = mail
            return
        is_new_mail = copy.role == "inbox" and self._was_surveyed(copy.folder)
        if is_new_mail or mail.flags & _VERDICT_KEYWORDS or MOVED.lower() in mail.flags:
            self._decided[copy.folder].append(_Tag(mail.name, mail.flags, label))

    def _was_surveyed(self, folder: str) -> bool:
        return folder in self._before and self._before[folder].surveyed

    # Marking

    def _record_decisions(self, folder: Folder) -> None:
        """Bring our keywords into line with what the user has done."""
        decided = self._decided[folder.name]
        self._tag(folder, decided)
        moved = [tag.uid for tag in decided if MOVED.lower() in tag.flags]
        self._connection.change_keywords(_uids(moved), remove=[MOVED])

    def _judge_new_mail(self, inbox: Folder) -> set[Name]:
        due = {copy.name: copy for copy in self._journal.open_cases(inbox.name) if copy.verdict is None}
        if due or self.outcome.findings.first_run:
            selected = self._mailbox.open(inbox, writable=not self._dry_run)
            self.outcome.keeps_keywords = selected.keeps_keywords or self._dry_run
        in_hand = [mail for name, mail in self._unjudged[inbox.name].items() if name in due]
        if self._was_surveyed(inbox.name):
            # New mail is read whole, so that padding cannot hide its text.
            long = self._mailbox.read(inbox, [mail.name for mail in in_hand if not mail.is_whole], whole=True)
            self._judge(
                inbox, itertools.chain((mail for mail in in_hand if mail.is_whole), long), due, is_delivery=True
            )
        else:
            # Nobody has seen our verdicts on old mail, so silence about them would mean nothing.
            self._judge(inbox, in_hand, due)
        left_by_earlier_pass = sorted(due.keys() - self._unjudged[inbox.name].keys())
        self._judge(inbox, self._openings(inbox, left_by_earlier_pass), due)
        return set(due)

    def _openings(self, folder: Folder, names: Sequence[Name]) -> Iterator[Mail]:
        for start in range(0, len(names), _OPENINGS_AT_ONCE):
            yield from self._mailbox.read(folder, names[start : start + _OPENINGS_AT_ONCE])

    def _judge(self, inbox: Folder, mail: Iterable[Mail], copies: dict[Name, Copy], is_delivery: bool = False) -> None:
        judge = self._filter.judge()
        tags = []
        for one in mail:
            message = read_message(one.raw)
            verdict = judge.deliver(message) if is_delivery else judge.classify(message)
            tags.append(_Tag(one.name, one.flags, verdict.label))
            self._journal.keep(copies[one.name]._replace(verdict=verdict.label))
            if verdict.label != "ham":
                self.outcome.suspects.append(Scored(verdict, message.sender, message.subject, message.date, None))
        if tags:
            self._tag(inbox, tags)
            self._journal.commit()
            self.outcome.marked.update(tag.label for tag in tags)

    def _tag(self, folder: Folder, tags: Sequence[_Tag]) -> None:
        self._mailbox.open(folder, writable=not self._dry_run)
        changes = defaultdict(list)
        for uid, flags, label in tags:
            wanted = keywords.VERDICTS[label]
            ours = flags & _VERDICT_KEYWORDS
            if ours != {wanted.lower()}:
                changes[wanted, ours - {wanted.lower()}].append(uid)
        for (wanted, stale), uids in changes.items():
            self._connection.change_keywords(_uids(uids), add=[wanted], remove=sorted(stale))

    # Moving

    def _finish_moves(self, inbox: Folder, cut_short: Sequence[Copy]) -> None:
        """A move may have ended between marking the original deleted and expunging it."""
        if self._dry_run or not cut_short:
            return
        if self._mailbox.open(inbox, writable=True).validity == self._before[inbox.name].bookmark.validity:
            listed = {copy.name for copy in self._journal.copies_in(inbox.name)}
            gone = [copy for copy in cut_short if copy.name not in listed and not copy.is_renumbered]
            self._connection.remove_copied(_uids(copy.name for copy in gone if self._has_reached_junk(copy)))

    def _move_spam(self, inbox: Folder, junk: str, judged: set[Name]) -> None:
        """Each move is in the journal before it starts, so that the next pass can finish one that is cut short."""
        may_move = self._move and self.outcome.held_back is None
        if may_move:  # A verdict from an earlier pass may be out of date.
            earlier = {copy.name: copy for copy in self._movable(inbox) if copy.name not in judged and not copy.moving}
            self._judge(inbox, self._mailbox.read(inbox, list(earlier), whole=True), earlier)
        moving = self._movable(inbox, only_begun=not may_move)
        if moving and not self._dry_run:
            copied = {copy.name for copy in moving if copy.moving and self._has_reached_junk(copy)}
            uncopied = _uids(copy.name for copy in moving if copy.name not in copied)
            for copy in moving:
                assert copy.key is not None
                self._journal.keep(copy._replace(moving=True))
                self._journal.note(copy.key, (self._journal.history(copy.key) or History("junk"))._replace(role="junk"))
            self._journal.commit()
            self._mailbox.open(inbox, writable=True)
            self._connection.remove_copied(_uids(copied))
            self._connection.change_keywords(uncopied, add=[MOVED])
            self._connection.move(uncopied, junk)
            self._journal.drop(moving)
            self._journal.commit()
        self.outcome.moved += len(moving)

    def _movable(self, inbox: Folder, only_begun: bool = False) -> list[Copy]:
        """Spam that the user has not touched, and never anything that they have rescued."""
        spam = [copy for copy in self._journal.open_cases(inbox.name) if copy.verdict == "spam"]
        if only_begun:
            spam = [copy for copy in spam if copy.moving]
        if not spam:
            return []
        self._mailbox.open(inbox, writable=not self._dry_run)
        untouched = set(self._connection.uids("UNSEEN", "UNFLAGGED", "UNANSWERED"))
        return [copy for copy in spam if copy.name in untouched]

    def _has_reached_junk(self, original: Copy) -> bool:
        twins = self._journal.copies_of(original.key) if original.key else []
        return any(twin.role == "junk" and twin.arrived == original.arrived for twin in twins)


def _uids(names: Iterable[Name]) -> list[int]:
    return sorted(cast(Iterable[int], names))
