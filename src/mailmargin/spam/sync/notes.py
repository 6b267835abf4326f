"""Entering in the journal what each message of one pass means."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence

from mailmargin.spam.folders import rules
from mailmargin.spam.message import identity_of
from mailmargin.spam.reading.headers import header_end
from mailmargin.spam.results import Label
from mailmargin.spam.sync import evidence
from mailmargin.spam.sync.changes import Change
from mailmargin.spam.sync.evidence import Finding
from mailmargin.spam.sync.journal import Copy, History, Journal, State
from mailmargin.spam.sync.keys import keys_of
from mailmargin.spam.sync.mailbox import Mail, Name
from mailmargin.spam.verdicts.senders import PROPOSAL_SAMPLE

_TRIAL_SECONDS = 3 * 86400  # Read mail that is thrown away within a long weekend was not kept.
# Fewer messages than this, or a smaller share of Junk, may well have been picked out of it one by one.
_EMPTYING_MESSAGES = 10
_EMPTYING_SHARE = 0.5

# Told of each message that is noted: its copy, the message, and the label that it was taught, if any.
Observer = Callable[[Copy, Mail, Label | None], None]


class Notes:
    def __init__(self, journal: Journal, observer: Observer | None, *, has_views: bool, knows_spam: bool) -> None:
        self.learned = Counter[str]()  # By label, with the corrections.
        self.corrected = 0
        self.corrections: dict[Change, dict[Name, Label]] = defaultdict(dict)  # Found, and still to be taught.
        self.stale_lessons: list[bytes] = []  # Identities that corrections have replaced.
        self.recent_ham: deque[bytes] = deque(maxlen=PROPOSAL_SAMPLE)  # Their heads.
        self._journal = journal
        self._observer = observer
        self._has_views = has_views
        self._knows_spam = knows_spam
        self._junk_before = journal.count_in_junk()
        # Each as it is noted if it teaches nothing, with its identity.
        self._filed_from_junk: dict[Change, list[tuple[Copy, bytes]]] = defaultdict(list)
        self._new_in_junk: set[bytes] = set()
        self._inferred: dict[bytes | None, Label] = {}  # By identity.

    def consider(self, change: Change, mail: Mail) -> Label | None:
        """Note what one message means, and return the label to infer. A correction is only noted once it is taught."""
        journal, role = self._journal, change.folder.role
        key, head_key = keys_of(mail.raw)
        history = journal.history(key)
        twins = journal.copies_of(key) if history else []
        known = change.known.get(mail.name) or self._take_renumbered(change, twins)
        if known is not None:
            finding = evidence.find_on_another_look(known, mail, history)
        elif key in self._new_in_junk and role != "junk":
            finding = Finding(State.IGNORED)
        else:
            finding = evidence.find_on_arrival(role, mail, history, twins, change.is_first)
            if role == "junk" and (history is None or history.role != "junk"):
                self._new_in_junk.add(key)
        if not self._knows_spam:
            finding = evidence.find_when_untrained(role, mail, finding)
        state, label, is_correction = finding
        if label and is_correction:
            self.corrections[change][mail.name] = label
            if label == "ham" and role == "filed" and known is None:
                ignored = self._copy_of(change, mail, State.IGNORED, key, head_key)
                self._filed_from_junk[change].append((ignored, identity_of(mail.raw)))
            return None

        identity = identity_of(mail.raw) if label else None
        earlier_label = self._inferred.get(identity)
        if label == "ham" and earlier_label == "spam":  # Spam that came twice, and was missed once.
            state, label = State.IGNORED, None
        if history is None:
            # A message that we moved to Junk, and that lies elsewhere, has been taken out again.
            history = History(role, rescued=role != "junk" and evidence.MOVED in mail.flags)
        elif known is None and state == State.TAUGHT:
            history = history._replace(role=role, on_trial_until=None if role == "filed" else history.on_trial_until)
        if label:
            history = History(history.role, history.rescued, identity, _end_of_trial(change, mail), change.folder.name)
        journal.note(key, history)

        copy = self._copy_of(change, mail, state, key, head_key)
        if known is not None and state != State.TAUGHT:
            copy = copy._replace(verdict=known.verdict, moving=known.moving)
        self._keep_and_tell(change, copy, mail, label)
        if label is None or label == earlier_label:
            return None
        self._inferred[identity] = label
        self._count(mail, label)
        return label

    def set_emptied_junk_aside(self) -> dict[str, int]:
        """Nobody rescues most of Junk at once, so a folder that was given it may be a bin whose name we do not know.

        Those moves are taken out of `corrections`. Returns how many went to each such folder.
        """
        emptied = {}
        for change, moved in self._filed_from_junk.items():
            if len(moved) < max(_EMPTYING_MESSAGES, _EMPTYING_SHARE * self._junk_before):
                continue
            emptied[change.folder.name] = len(moved)
            for copy, identity in moved:
                assert copy.key is not None
                del self.corrections[change][copy.name]
                change.wanted.discard(copy.name)
                self._journal.keep(copy)
                # A server's hook may have taught the move as a rescue, which skipping the folder must withdraw.
                history = self._journal.history(copy.key) or History("junk")
                self._journal.note(copy.key, history._replace(identity=identity, taught_in=copy.folder))
        return emptied

    def note_correction(self, change: Change, mail: Mail, label: Label) -> None:
        key, head_key = keys_of(mail.raw)
        before = self._journal.history(key) or History(change.folder.role)
        identity = identity_of(mail.raw)
        if before.identity not in (None, identity):  # That lesson was inferred from the opening alone.
            self.stale_lessons.append(before.identity)
        rescued = before.rescued or label == "ham"
        self._journal.note(key, History(change.folder.role, rescued, identity, taught_in=change.folder.name))
        self._count(mail, label)
        self.corrected += 1
        self._keep_and_tell(change, self._copy_of(change, mail, State.TAUGHT, key, head_key), mail, label)

    def keep_unread(self, change: Change, mail: Mail, state: State, key: bytes | None, head_key: bytes | None) -> None:
        """Note a message whose text has not been read."""
        self._journal.keep(self._copy_of(change, mail, state, key, head_key))
        change.wanted.discard(mail.name)

    def _take_renumbered(self, change: Change, twins: Sequence[Copy]) -> Copy | None:
        for twin in twins:
            if twin.folder == change.folder.name and twin.is_renumbered:
                self._journal.drop([twin])
                return twin
        return None

    def _count(self, mail: Mail, label: Label) -> None:
        self.learned[label] += 1
        if label == "ham":
            self.recent_ham.append(mail.raw[: header_end(mail.raw)])

    def _copy_of(self, change: Change, mail: Mail, state: State, key: bytes | None, head_key: bytes | None) -> Copy:
        folder = change.folder
        if key is not None and not self._has_views:
            head_key = None
        flag = rules.flagged_as(mail.flags)
        return Copy(folder.name, mail.name, folder.role, state, key, head_key, mail.arrived, flag)

    def _keep_and_tell(self, change: Change, copy: Copy, mail: Mail, label: Label | None) -> None:
        self._journal.keep(copy)
        change.wanted.discard(mail.name)
        if self._observer is not None:
            self._observer(copy, mail, label)


def _end_of_trial(change: Change, mail: Mail) -> int | None:
    """Mail that has only just been read may yet be thrown away."""
    is_only_read = change.folder.role == "inbox" and rules.ANSWERED not in mail.flags
    return int(time.time()) + _TRIAL_SECONDS if is_only_read and not change.is_first else None
