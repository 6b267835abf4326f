"""The rules that decide a verdict whatever the margin. The first of these that applies wins:

1. An exempt recipient's mail is ham.
2. GTUBE, the standard test message, is spam.
3. A blocked sender's mail is spam, and an accepted sender's is ham unless it may be forged.
4. A reply to the user's own mail is ham.
"""

import hashlib
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence

from mailmargin.spam.lessons.fact_kinds import ACCEPTED, BLOCKED, EXEMPT, SENT, TRUSTED
from mailmargin.spam.reading.headers import raw_fields
from mailmargin.spam.results import Label, Ruling
from mailmargin.spam.verdicts.authentication import claimed_authors, covering_names, sole_author, trusted_report

GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
MESSAGE_ID = re.compile(r"<([^<>\s]++)>")

_CITED_IDS = 1000  # The most Message-IDs of one reply that are looked up.
_ADDRESS_LENGTH = 320  # Characters: RFC 5321's longest local part and domain.
_ENTRY = re.compile(r"(?:[^\s<>@,;:*]++@|\*\.)?[a-z0-9_-]++(?:\.[a-z0-9_-]++)++")

OwnerFacts = Mapping[str, dict[str, str]]  # One owner's entries, by their kind.


class SenderRules:
    """`layers` has the user's own facts and then the main model's, or the main model's alone. An earlier layer wins."""

    def __init__(self, layers: Sequence[OwnerFacts], user: str | None = None) -> None:
        self._lists = [(facts.get(ACCEPTED, {}), facts.get(BLOCKED, {})) for facts in layers]
        self.accepted = _merged(layers, ACCEPTED)
        self.blocked = _merged(layers, BLOCKED)
        self.sent = _merged(layers, SENT)
        self.servers = _merged(layers, TRUSTED)
        exempt = layers[-1].get(EXEMPT, {})
        self.exempt = user is not None and (user in exempt or f"{user.partition('@')[0]}@" in exempt)
        # Whether any rule reads the header. If none does, a caller with many messages need not fetch their headers.
        self.active = bool(self.sent or self.blocked or (self.accepted and self.servers))

    def ruling(self, head: bytes, excerpt: bytes = b"") -> Ruling | None:
        """What a rule says of the message with this header block, if one does. Only GTUBE needs the excerpt."""
        if self.exempt:
            return Ruling("ham", "exempt recipient")
        if GTUBE in excerpt:
            return Ruling("spam", "GTUBE test message")
        if not self.active:
            return None
        return self._by_sender(head) or self._by_reply(head)

    def _by_sender(self, head: bytes) -> Ruling | None:
        if not self.blocked and not self.accepted:
            return None
        for address in filter(None, map(normalised_entry, claimed_authors(head))):
            label = self._listed_as(address)
            if label == "spam":
                return Ruling("spam", f"blocked sender {address}")
            # Failing the check only removes the shortcut: lists and forwarding often break a signature.
            if label == "ham" and self._is_proved(head, address):
                return Ruling("ham", f"accepted sender {address}")
        return None

    def _listed_as(self, address: str) -> Label | None:
        """Within a layer the narrowest entry wins, so one address can be accepted from a blocked domain."""
        entries = [address, *covering_names(address.rpartition("@")[2])]
        for accepted, blocked in self._lists:
            for entry in entries:
                if entry in accepted:
                    return "ham"
                if entry in blocked:
                    return "spam"
        return None

    def _is_proved(self, head: bytes, address: str) -> bool:
        if normalised_entry(sole_author(head) or "") != address:
            return False
        report = trusted_report(head, self.servers)
        return report is not None and report.proves(address.rpartition("@")[2])

    def _by_reply(self, head: bytes) -> Ruling | None:
        if not self.sent or not any(hashed_id(cited) in self.sent for cited in _cited_ids(head)):
            return None
        report = trusted_report(head, self.servers)
        return None if report and report.shows_forgery else Ruling("ham", "reply to your own mail")


def normalised_entry(entry: str) -> str | None:
    """The lists' one spelling of an address, a domain or a `*.domain`; None if it is none of those."""
    local, at, domain = entry.lower().rpartition("@")
    try:
        entry = local + at + (domain if domain.isascii() else domain.encode("idna").decode())
    except UnicodeError:
        return None
    return entry if len(entry) <= _ADDRESS_LENGTH and entry.isprintable() and _ENTRY.fullmatch(entry) else None


def hashed_id(message_id: str) -> str:
    return hashlib.blake2b(message_id.encode(), digest_size=12).hexdigest()


def _merged(layers: Sequence[OwnerFacts], kind: str) -> Mapping[str, str]:
    return ChainMap(*(facts.get(kind, {}) for facts in layers))


def _cited_ids(head: bytes) -> list[str]:
    return MESSAGE_ID.findall(" ".join(raw_fields(head, "References") + raw_fields(head, "In-Reply-To")))[-_CITED_IDS:]
