"""One pass over an account: learn what the user did since the last, then mark new mail and, if asked, move spam."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mailmargin.spam.filter import Filter
from mailmargin.spam.imap import evidence, keywords
from mailmargin.spam.imap.connection import Fetched, ImapConnection
from mailmargin.spam.imap.journal import Copy, Journal, Move, Role
from mailmargin.spam.message import read_message
from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.results import Label, Scored
from mailmargin.spam.verdicts.senders import PROPOSAL_SAMPLE, Senders
from mailmargin.support import progress
from mailmargin.support.errors import InputError

# Lessons are taught in bulk, but often enough that a first run that is cut short keeps most of its work.
_LESSON_BYTES = 64 << 20
_CORRECTIONS = 10  # So few are taught one by one, which makes sure that each one's verdict changes.
_VERDICT_KEYWORDS = frozenset(keyword.lower() for keyword in keywords.VERDICTS.values())


@dataclasses.dataclass
class Outcome:
    first_run: bool = False
    keeps_keywords: bool = True
    learned: Counter[str] = dataclasses.field(default_factory=Counter)
    marked: Counter[str] = dataclasses.field(default_factory=Counter)
    suspects: list[Scored] = dataclasses.field(default_factory=list)  # Those marked spam or unsure.
    sent: int = 0
    moved: int = 0
    proposed_server: str | None = None


class Sync:
    """One pass. `dry_run` opens folders read-only; the caller supplies a filter and a ledger that it can throw away."""

    def __init__(
        self, connection: ImapConnection, spam_filter: Filter, journal: Journal, *, move: bool, dry_run: bool
    ) -> None:
        self.connection, self.spam_filter, self.journal = connection, spam_filter, journal
        self.move, self.dry_run = move, dry_run
        self._outcome = Outcome()
        self._lessons: list[tuple[bytes, Label]] = []
        self._lesson_bytes = 0
        self._judged: set[int] = set()

    def run(self) -> Outcome:
        folders = self.connection.folders
        if self.move and folders.junk is None:
            raise InputError("The account has no Junk folder to move spam to. Create one, or name it with --junk.")
        try:
            if folders.sent:
                self._read_sent(folders.sent)
            if folders.junk:
                self._survey("junk", folders.junk)
            self._survey("inbox", folders.inbox)
            if folders.junk:
                self._move_spam(folders.junk)
        finally:
            self.journal.rollback()
        return self._outcome

    def _read_sent(self, folder: str) -> None:
        state = self.journal.open_folder("sent", folder, self.connection.select(folder).validity)
        uids = self.connection.uids()
        if new := [uid for uid in uids if uid > state.last_uid]:
            heads = (message.raw for batch in self._fetch(new, "HEADER.FIELDS (MESSAGE-ID)") for message in batch)
            self._outcome.sent = Senders(self.spam_filter).record_sent(heads)
        self.journal.finish_folder("sent", uids)
        self._commit()

    def _survey(self, role: Role, folder: str) -> None:
        selected = self.connection.select(folder, writable=not self.dry_run)
        first_run = not self.journal.open_folder(role, folder, selected.validity).surveyed
        present = self.connection.uids()
        known = {copy.uid: copy for copy in self.journal.copies(role)}
        new = [uid for uid in present if uid not in known]
        if role == "inbox":
            self._outcome.first_run, self._outcome.keeps_keywords = first_run, selected.keeps_keywords or self.dry_run
        if role == "inbox" and first_run:  # Read mail is taught before unread mail is judged.
            read = set(self.connection.uids("SEEN"))
            self._examine(role, [uid for uid in new if uid in read], first_run)
            new = [uid for uid in new if uid not in read]
        self._learn_from_flags([known[uid] for uid in present if uid in known])
        self._examine(role, new, first_run)
        if not self.dry_run:  # A move may have been cut short between marking the original deleted and expunging it.
            copied = {uid for uid, copy in known.items() if uid > 0 and copy.move == Move.COPIED}
            self.connection.remove_copied(sorted(copied.difference(present)))
        self.journal.finish_folder(role, present)
        self._commit()

    def _learn_from_flags(self, copies: list[Copy]) -> None:
        flags = self.connection.junk_flags()
        changed = {copy.uid: copy for copy in copies if copy.flag != flags.get(copy.uid)}
        for batch in self._fetch(list(changed)):
            decided = []
            for message in batch:
                copy, label = changed[message.uid], keywords.flagged_as(message.flags)
                if label is not None and label != copy.flag:
                    self.journal.note(copy.key, copy.role, rescued=label == "ham")
                    decided.append((message, label))
                    copy.verdict = None
                copy.flag = label
                self.journal.keep(copy)
            self._learn(decided)

    def _examine(self, role: Role, uids: list[int], first_run: bool) -> None:
        recent_ham: list[bytes] = []
        for batch in self._fetch(uids):
            decided, undecided = [], []
            for message in batch:
                copy, reading = self._enter(role, message, first_run)
                if reading.lesson:
                    decided.append((message, reading.lesson))
                elif reading.needs_verdict:
                    undecided.append((message, copy))
            self._learn(decided)
            self._judge(undecided)
            if self._lesson_bytes > _LESSON_BYTES:
                self._commit()
            if first_run:
                ham = [message.raw[: header_end(message.raw)] for message, label in decided if label == "ham"]
                recent_ham = (recent_ham + ham)[-PROPOSAL_SAMPLE:]
        if recent_ham and (server := Senders(self.spam_filter).propose_server(recent_ham)):
            self._outcome.proposed_server = server

    def _enter(self, role: Role, message: Fetched, first_run: bool) -> tuple[Copy, evidence.Reading]:
        """Put a message with a new UID in the ledger, and say what its being there means."""
        key = evidence.delivery_key(message.raw)
        copies, history = self.journal.copies_of(key), self.journal.history(key)
        if renumbered := next((copy for copy in copies if copy.role == role and copy.uid < 0), None):
            self.journal.drop(role, renumbered.uid)
            self.journal.keep(copy := dataclasses.replace(renumbered, uid=message.uid))
            return copy, evidence.Reading()
        if role == "inbox":
            reading = evidence.read_inbox_arrival(message, history, copies, first_run)
        else:
            reading = evidence.read_junk_arrival(message, history)
            for original in copies:
                if original.move == Move.STARTED and original.arrived == message.arrived:
                    self.journal.keep(dataclasses.replace(original, move=Move.COPIED))
        self.journal.keep(copy := Copy(role, message.uid, key, message.arrived, keywords.flagged_as(message.flags)))
        self.journal.note(key, role, rescued=reading.rescued)
        return copy, reading

    def _learn(self, decided: Sequence[tuple[Fetched, Label]]) -> None:
        """Queue the user's decisions as lessons, and bring our keywords into line with them."""
        self._lessons += [(message.raw, label) for message, label in decided]
        self._lesson_bytes += sum(len(message.raw) for message, _ in decided)
        self._tag([(message, label) for message, label in decided if not _VERDICT_KEYWORDS.isdisjoint(message.flags)])
        moved = [message.uid for message, _ in decided if keywords.MOVED.lower() in message.flags]
        self.connection.change_keywords(moved, remove=[keywords.MOVED])

    def _judge(self, undecided: Sequence[tuple[Fetched, Copy]]) -> None:
        if not undecided:
            return
        self._teach()
        judge, labelled = self.spam_filter.judge(), []
        for fetched, copy in undecided:
            verdict = judge.classify(message := read_message(fetched.raw))
            labelled.append((fetched, verdict.label))
            self.journal.keep(dataclasses.replace(copy, verdict=verdict.label))
            self._judged.add(copy.uid)
            self._outcome.marked[verdict.label] += 1
            if verdict.label != "ham":
                self._outcome.suspects.append(Scored(verdict, message.sender, message.subject, message.date, None))
        self._tag(labelled)
        self._commit()

    def _tag(self, labelled: Sequence[tuple[Fetched, str]]) -> None:
        changes = defaultdict(list)
        for message, label in labelled:
            ours, wanted = message.flags & _VERDICT_KEYWORDS, keywords.VERDICTS[label]
            if ours != {wanted.lower()}:
                changes[wanted, ours - {wanted.lower()}].append(message.uid)
        for (wanted, stale), uids in changes.items():
            self.connection.change_keywords(uids, add=[wanted], remove=sorted(stale))

    def _move_spam(self, junk: str) -> None:
        """Each move is in the ledger before it starts, so that a pass that is cut short can be finished by the next."""
        if self.move:  # A verdict from an earlier pass may be out of date.
            earlier = {copy.uid: copy for copy in self._movable() if copy.uid not in self._judged and not copy.move}
            for batch in self._fetch(list(earlier)):
                self._judge([(message, earlier[message.uid]) for message in batch])
        moving = [copy for copy in self._movable() if self.move or copy.move]
        self._outcome.moved = len(moving)
        if self.dry_run or not moving:
            return
        for copy in moving:
            self.journal.keep(dataclasses.replace(copy, move=Move.STARTED))
            self.journal.note(copy.key, "junk")
        self._commit()
        self.connection.remove_copied([copy.uid for copy in moving if copy.move == Move.COPIED])
        uncopied = [copy.uid for copy in moving if copy.move != Move.COPIED]
        self.connection.change_keywords(uncopied, add=[keywords.MOVED])
        self.connection.move(uncopied, junk)
        for copy in moving:
            self.journal.drop("inbox", copy.uid)
        self._commit()

    def _movable(self) -> list[Copy]:
        """Spam that the user has not touched, and never anything that they have rescued."""
        spam = [copy for copy in self.journal.copies("inbox") if copy.verdict == "spam" and copy.flag != "ham"]
        untouched = set(self.connection.uids("UNSEEN", "UNFLAGGED", "UNANSWERED")) if spam else set()
        return [
            copy
            for copy in spam
            if copy.uid in untouched and not ((history := self.journal.history(copy.key)) and history.rescued)
        ]

    def _fetch(self, uids: list[int], section: str = "") -> Iterator[list[Fetched]]:
        if uids:
            with progress.task(f"Reading {self.connection.selected.name}", len(uids)) as bar:
                for batch in self.connection.fetch(uids, section):
                    yield batch
                    bar.advance(len(batch))

    def _commit(self) -> None:
        """Lessons first: teaching one twice is harmless, but the ledger must not say that a lost one was taught."""
        self._teach()
        self.journal.commit()

    def _teach(self) -> None:
        if len(self._lessons) > _CORRECTIONS:
            self.spam_filter.train(self._lessons)
        else:
            for raw, label in self._lessons:
                self.spam_filter.learn(raw, label)
        self._outcome.learned.update(label for _, label in self._lessons)
        self._lessons, self._lesson_bytes = [], 0
