"""Mail that is ham whatever its margin: from an accepted sender who is not forged, or a reply to the user's own."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from mailmargin.spam.lessons.fact_kinds import ACCEPTED, KINDS, PROPOSED, SENT, TRUSTED
from mailmargin.spam.reading.headers import header_end, raw_fields
from mailmargin.spam.verdicts.authentication import UNNAMED_SERVER, sole_author, trusted_report, usual_server
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, decode_text

if TYPE_CHECKING:
    from mailmargin.spam.filter import Filter
    from mailmargin.spam.lessons.facts import Facts


MAX_VCARD_BYTES = 256 << 20
PROPOSAL_SAMPLE = 200
_CITED_IDS = 1000

_MESSAGE_ID = re.compile(r"<([^<>\s]++)>")
_ENTRY = re.compile(r"(?:[^\s<>@,;:*]++@|\*\.)?[a-z0-9_-]++(?:\.[a-z0-9_-]++)++")
_DECORATION = re.compile(r"\s*+(?:[^<>]*+<)?(?:mailto:)?(?:\*?@)?([^<>]*?)\.?>?[\s,;]*+", re.IGNORECASE)
_SERVER = re.compile(r"[a-z0-9][a-z0-9._/-]{0,252}")
_FOLD = re.compile(r"\r?\n[ \t]")
_VCARD_EMAIL = re.compile(r'^(?:[\w-]++\.)?EMAIL(?:;(?:"[^"\n]*+"|[^":\n])*+)?:(.*)', re.IGNORECASE | re.MULTILINE)


class _Headed(Protocol):
    @property
    def head(self) -> bytes: ...


class SenderRules:
    """The rules as they stand in `facts`, which maps each of `KINDS` to its entries."""

    def __init__(self, facts: Mapping[str, Mapping[str, str]]) -> None:
        self.accepted, self.sent, self.servers = (facts.get(kind, {}) for kind in KINDS)
        self.active = bool(self.sent or (self.accepted and self.servers))

    def accepts(self, message: _Headed) -> str | None:
        """Why the message is ham, if a rule says so. Failing the check only removes the shortcut."""
        head = message.head
        author = self._accepted_author(head) if self.accepted and self.servers else None
        is_reply = bool(self.sent) and any(_digest(cited) in self.sent for cited in _cited_ids(head))
        if author is None and not is_reply:
            return None
        report = trusted_report(head, self.servers)
        if author and report and report.proves(author.rpartition("@")[2]):
            return f"accepted sender {author}"
        return "reply to your own mail" if is_reply and not (report and report.shows_forgery) else None

    def _accepted_author(self, head: bytes) -> str | None:
        address = _normalised(sole_author(head) or "")
        if address is None:
            return None
        labels = address.rpartition("@")[2].split(".")
        entries = [address, ".".join(labels), *(".".join(["*", *labels[cut:]]) for cut in range(len(labels)))]
        return address if any(entry in self.accepted for entry in entries) else None


class Senders:
    """Reads and changes one filter's rules."""

    def __init__(self, spam_filter: "Filter") -> None:
        self._filter = spam_filter
        self._facts: Facts = spam_filter.facts

    def in_force(self) -> SenderRules:
        """Its own rules, with those that a user inherits from the main model."""
        return self._filter.judge().rules

    def accepted(self) -> list[str]:
        return sorted(self._facts.read(ACCEPTED))

    def allow(self, entries: Iterable[str]) -> list[str]:
        """Accept addresses, domains and `*.domain`s. Returns those that are new."""
        return self._add(ACCEPTED, map(parse_entry, entries))

    def remove(self, entries: Iterable[str]) -> list[str]:
        """Returns those of `entries` that were on the list."""
        return self._delete(ACCEPTED, map(parse_entry, entries))

    def trusted_servers(self) -> list[str]:
        return sorted(self._facts.read(TRUSTED))

    def trust(self, servers: Iterable[str]) -> list[str]:
        return self._add(TRUSTED, map(_parse_server, servers))

    def distrust(self, servers: Iterable[str]) -> list[str]:
        return self._delete(TRUSTED, map(_parse_server, servers))

    def record_sent(self, messages: Iterable[bytes]) -> int:
        """Remember the user's own messages, by a hash of the Message-ID alone. Returns how many are new."""
        fields = (field for raw in messages for field in raw_fields(raw[: header_end(raw)], "Message-ID")[:1])
        return len(self._add(SENT, (_digest(own[1]) for field in fields if (own := _MESSAGE_ID.search(field)))))

    def propose_server(self, recent_ham: Iterable[bytes]) -> str | None:
        """The server to trust, going by the user's ham, unless it is trusted already. It is remembered, not adopted."""
        server = usual_server(recent_ham)
        if server is None or server in self.in_force().servers or not _SERVER.fullmatch(server):
            return None
        self._facts.write(PROPOSED, {"server": server})
        return server

    def why_off(self) -> str | None:
        """Why no sender is being accepted, and what to do; None when the rule is on."""
        rules = self.in_force()
        if not rules.accepted:
            return "No senders are listed. Add some with: mailmargin spam senders allow ADDRESS"
        if rules.servers:
            return None
        cause = "No mail server is trusted, so a real sender cannot be told from a forged one."
        if server := self._facts.read(PROPOSED).get("server"):
            return f"{cause} {trust_advice(server)}"
        return (
            f"{cause} Find your server's name at the start of the topmost Authentication-Results header of your mail, "
            "and run: mailmargin spam senders trust NAME"
        )

    def _add(self, kind: str, keys: Iterable[str]) -> list[str]:
        new = sorted(set(keys).difference(self._facts.read(kind)))
        if new:
            self._facts.write(kind, dict.fromkeys(new, ""))
        return new

    def _delete(self, kind: str, keys: Iterable[str]) -> list[str]:
        present = sorted(set(keys).intersection(self._facts.read(kind)))
        if present:
            self._facts.delete(kind, present)
        return present


def trust_advice(server: str) -> str:
    who = "a server that gives no name, as Microsoft's do" if server == UNNAMED_SERVER else server
    return f"Most of your ham was checked by {who}. If that is your own, run: mailmargin spam senders trust {server}"


def parse_entry(text: str) -> str:
    """The list's spelling of an address or a domain as people write it: `Me <Me@Example.org>`, `@example.org`."""
    if (entry := _bare_entry(text)) is None:
        raise InputError(f"{text!r} is not an address or a domain. Write desk@example.org, example.org or a .vcf file.")
    return entry


def read_vcard(path: StrPath) -> list[str]:
    """Every usable address in a vCard file. Never a bare domain: a typing slip must not accept a whole provider."""
    if Path(path).stat().st_size > MAX_VCARD_BYTES:
        raise InputError(f"{path} is over {MAX_VCARD_BYTES >> 20} MB. Export the contacts without their photos.")
    text = "\n".join(_FOLD.sub("", decode_text(Path(path).read_bytes(), path)).splitlines())
    addresses = [entry for value in _VCARD_EMAIL.findall(text) if "@" in (entry := _bare_entry(value) or "")]
    if not addresses:
        raise InputError(f"There are no e-mail addresses in {path}. Export your contacts as a vCard (.vcf) file.")
    return addresses


def _bare_entry(text: str) -> str | None:
    bare = _DECORATION.fullmatch(text[:1000])
    return _normalised(bare[1]) if bare else None


def _normalised(entry: str) -> str | None:
    local, at, domain = entry.lower().rpartition("@")
    try:
        entry = local + at + (domain if domain.isascii() else domain.encode("idna").decode())
    except UnicodeError:
        return None
    return entry if len(entry) <= 320 and entry.isprintable() and _ENTRY.fullmatch(entry) else None


def _parse_server(name: str) -> str:
    server = name.strip().rstrip(";").lower()
    if not _SERVER.fullmatch(server):
        raise InputError(f"{name!r} is not a server's name. Give the first word of Authentication-Results.")
    return server


def _cited_ids(head: bytes) -> list[str]:
    return _MESSAGE_ID.findall(" ".join(raw_fields(head, "References") + raw_fields(head, "In-Reply-To")))[-_CITED_IDS:]


def _digest(message_id: str) -> str:
    return hashlib.blake2b(message_id.encode(), digest_size=12).hexdigest()
