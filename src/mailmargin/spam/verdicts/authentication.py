"""Whether a message really comes from the domain in its From line, by its Authentication-Results (RFC 8601).

Anyone can write that header. Only the topmost one that bears a trusted server's name is believed, because a server
deletes the incoming copies that bear its own name and no others. Headers are read undecoded, as the server saw them.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from mailmargin.spam.reading.headers import header_end, raw_fields

# Microsoft's servers leave their name out.
UNNAMED_SERVER = "unnamed"

_FIELD_LENGTH = 8000
_TOKEN = re.compile(r'\\.|[()"]|[^\\()"]++', re.DOTALL)
_PUNCTUATION = re.compile(r"[\s;=<>]")
_AROUND_EQUALS = re.compile(r" ?= ?")
_ADDRESS = r"([^\s<>@,;:]++@[^\s<>@,;:]++)"
_MAILBOX = re.compile(rf"\s*+(?:{_ADDRESS}(?:\s*+<\1>)?|[^<>@]*+<{_ADDRESS}>)\s*+")
_DOMAIN_PROPERTIES = {"dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


class Check(NamedTuple):
    method: str
    result: str
    properties: dict[str, str]


class Report(NamedTuple):
    """One Authentication-Results header."""

    server: str
    checks: list[Check]

    @property
    def shows_forgery(self) -> bool:
        return any(check.method == "dmarc" and check.result == "fail" for check in self.checks)

    def proves(self, domain: str) -> bool:
        """Whether DMARC passed for `domain`, or DKIM or SPF passed for a domain aligned with it."""
        return not self.shows_forgery and any(_proves(check, domain) for check in self.checks)


def sole_author(head: bytes) -> str | None:
    """The From address, if there is just one. A display name counts for nothing, whatever it looks like."""
    fields = raw_fields(head, "From")
    if len(fields) != 1 or len(fields[0]) > _FIELD_LENGTH:
        return None
    mailbox = _MAILBOX.fullmatch(_without_comments(fields[0], quoted_as="_"))
    return mailbox[1] or mailbox[2] if mailbox else None


def trusted_report(head: bytes, servers: Collection[str]) -> Report | None:
    reports = map(_parse_report, raw_fields(head, "Authentication-Results")) if servers else ()
    return next((report for report in reports if report.server in servers), None)


def usual_server(messages: Iterable[bytes]) -> str | None:
    """The server that wrote the topmost report on most of these messages: probably the user's own."""
    fields = [raw_fields(raw[: header_end(raw)], "Authentication-Results")[:1] for raw in messages]
    servers = Counter(_parse_report(found[0]).server for found in fields if found)
    return next((server for server, count in servers.most_common(1) if server and 2 * count > len(fields)), None)


def _parse_report(field: str) -> Report:
    text = _AROUND_EQUALS.sub("=", " ".join(_without_comments(field).lower().split()))
    clauses = [clause.split() for clause in text.split(";")]
    server = "" if not clauses[0] else UNNAMED_SERVER if "=" in clauses[0][0] else clauses.pop(0)[0]
    checks = []
    for outcome, *properties in filter(None, clauses):
        method, _, result = outcome.partition("=")
        # Reversed, so that of two values the first is kept.
        values = {name: value for name, _, value in (item.partition("=") for item in reversed(properties))}
        checks.append(Check(method.partition("/")[0], result, values))
    # An overlong header keeps its place as the topmost, and proves nothing: its end was not read.
    return Report(server, checks if len(field) <= _FIELD_LENGTH else [])


def _without_comments(field: str, quoted_as: str | None = None) -> str:
    """`field` without (comments), and with each "quoted string" made one harmless word, or else `quoted_as`."""
    kept, depth, quoted = [], 0, False
    for token in _TOKEN.findall(field, 0, _FIELD_LENGTH):
        if token == '"' and not depth:
            quoted = not quoted
        elif quoted:
            kept.append(quoted_as or _PUNCTUATION.sub("_", token))
        elif token == "(":
            depth += 1
        elif token == ")" and depth:
            depth -= 1
            kept.append(" ")
        elif not depth:
            kept.append(token)
    return "".join(kept)


def _proves(check: Check, domain: str) -> bool:
    if check.result != "pass":
        return False
    if check.method == "dmarc":
        return _aligned(check.properties.get("header.from", domain), domain)
    named = [check.properties[name] for name in _DOMAIN_PROPERTIES.get(check.method, ()) if name in check.properties]
    return bool(named) and _aligned(named[0], domain)


def _aligned(identity: str, domain: str) -> bool:
    parent, child = sorted([identity.rpartition("@")[2].rstrip("."), domain], key=len)
    return child == parent or ("." in parent and child.endswith(f".{parent}"))
