"""Changing the lists that `rules.py` applies: accepted and blocked senders, trusted servers and sent mail."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from mailmargin.spam.lessons.fact_kinds import ACCEPTED, BLOCKED, EXEMPT, PROPOSED, SENT, TRUSTED
from mailmargin.spam.reading.headers import header_end, raw_fields
from mailmargin.spam.user_names import user_name
from mailmargin.spam.verdicts.authentication import UNNAMED_SERVER, is_too_wide_to_trust, usual_server
from mailmargin.spam.verdicts.rules import MESSAGE_ID, SenderRules, hashed_id, normalised_entry
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, decode_text

if TYPE_CHECKING:
    from mailmargin.spam.filter import Filter
    from mailmargin.spam.lessons.facts import Facts


MAX_VCARD_BYTES = 256 << 20  # Room for thousands of contacts with photos.
PROPOSAL_SAMPLE = 200  # The latest ham that a caller should give `propose_server`.
_TYPED_LENGTH = 1000  # Characters of an entry, with its display name, that are read.

_DECORATION = re.compile(r"\s*+(?:[^<>]*+<)?(?:mailto:)?(?:\*?@)?([^<>]*?)\.?>?[\s,;]*+", re.IGNORECASE)
_SERVER = re.compile(r"(?:\*\.)?[a-z0-9][a-z0-9._/-]{0,252}")
_FOLD = re.compile(r"\r?\n[ \t]")
_VCARD_EMAIL = re.compile(r'^(?:[\w-]++\.)?EMAIL(?:;(?:"[^"\n]*+"|[^":\n])*+)?:(.*)', re.IGNORECASE | re.MULTILINE)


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

    def blocked(self) -> list[str]:
        return sorted(self._facts.read(BLOCKED))

    def allow(self, entries: Iterable[str]) -> list[str]:
        """Accept addresses, domains and `*.domain`s, and stop blocking them. Returns those that are new."""
        return self._move(entries, BLOCKED, ACCEPTED)

    def block(self, entries: Iterable[str]) -> list[str]:
        """Call their mail spam, and stop accepting them. Returns those that are new."""
        return self._move(entries, ACCEPTED, BLOCKED)

    def remove(self, entries: Iterable[str]) -> list[str]:
        """Returns those of `entries` that were on either list."""
        keys = [parse_entry(entry) for entry in entries]
        return sorted(self._delete(ACCEPTED, keys) + self._delete(BLOCKED, keys))

    def exempt_recipients(self) -> list[str]:
        return sorted(self._facts.read(EXEMPT))

    def exempt(self, recipients: Iterable[str]) -> list[str]:
        """On the main model: call all of these users' mail ham. `abuse@` stands for that name in every domain."""
        names = list(map(user_name, recipients))
        if domains := [name for name in names if name.startswith(("@", "*"))]:
            raise InputError(f"{domains[0]!r} names no user. Write abuse@example.org, or abuse@ for every domain.")
        return self._add(EXEMPT, names)

    def unexempt(self, recipients: Iterable[str]) -> list[str]:
        return self._delete(EXEMPT, map(user_name, recipients))

    def trusted_servers(self) -> list[str]:
        return sorted(self._facts.read(TRUSTED))

    def trust(self, servers: Iterable[str]) -> list[str]:
        return self._add(TRUSTED, map(_parse_server, servers))

    def distrust(self, servers: Iterable[str]) -> list[str]:
        return self._delete(TRUSTED, map(_parse_server, servers))

    def record_sent(self, messages: Iterable[bytes]) -> int:
        """Remember the user's own messages, by a hash of the Message-ID alone. Returns how many are new."""
        fields = (field for raw in messages for field in raw_fields(raw[: header_end(raw)], "Message-ID")[:1])
        return len(self._add(SENT, (hashed_id(own[1]) for field in fields if (own := MESSAGE_ID.search(field)))))

    def propose_server(self, recent_ham: Iterable[bytes]) -> str | None:
        """The server to trust, going by the user's ham, unless it is trusted already. It is remembered, not adopted."""
        server = usual_server(recent_ham)
        if server is None or server in self.in_force().servers or not _SERVER.fullmatch(server):
            return None
        self._facts.write(PROPOSED, {"server": server})
        return server

    def proposed_server(self) -> str | None:
        """The last proposal, unless it has been adopted."""
        server = self._facts.read(PROPOSED).get("server")
        return None if server in self.in_force().servers else server

    def why_off(self) -> str | None:
        """Why no sender is being accepted, and what to do; None when the rule is on."""
        rules = self.in_force()
        if not rules.accepted:
            return "No senders are listed. Add some with: mailmargin spam senders allow ADDRESS"
        if rules.servers:
            return None
        cause = "No mail server is trusted, so a real sender cannot be told from a forged one."
        if server := self.proposed_server():
            return f"{cause} {trust_advice(server)}"
        return (
            f"{cause} Find your server's name at the start of the topmost Authentication-Results header of your mail, "
            "and run: mailmargin spam senders trust NAME"
        )

    def _move(self, entries: Iterable[str], old_kind: str, new_kind: str) -> list[str]:
        keys = [parse_entry(entry) for entry in entries]
        self._delete(old_kind, keys)
        return self._add(new_kind, keys)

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
    command = f"mailmargin spam senders trust {shlex.quote(server)}"
    return f"Most of your ham was checked by {who}. If that is your own, run: {command}"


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
    bare = _DECORATION.fullmatch(text[:_TYPED_LENGTH])
    return normalised_entry(bare[1]) if bare else None


def _parse_server(name: str) -> str:
    server = name.strip().rstrip(";").lower()
    if not _SERVER.fullmatch(server):
        raise InputError(f"{name!r} is not a server's name. Give the first word of Authentication-Results.")
    if is_too_wide_to_trust(server):
        raise InputError(f"Anyone can have a server under {server}. Name your provider's domain, as in *.example.net.")
    return server
