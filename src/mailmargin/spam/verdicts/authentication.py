"""Whether a message really comes from the domain in its From line, by its Authentication-Results (RFC 8601).

Anyone can write that header, and a server deletes only the incoming copies that bear its own name. So only the topmost
run of headers from trusted servers is believed. It is a run because iCloud, Fastmail and OpenDMARC write a header for
each check. Headers are read undecoded, as the server saw them.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from mailmargin.spam.reading.headers import header_end, raw_fields

# Microsoft's servers leave their name out.
UNNAMED_SERVER = "unnamed"

_FIELD_LENGTH = 8000  # Characters of one header that are read.
_NAME_LENGTH = 254  # Characters of a server's name that are read: one more than a real name can have.
_MAX_FIELDS = 100  # Authentication-Results and Received headers that are read, from the top.
# A narrower name is proposed while it proves this share of what the best name proves.
_NEARLY_AS_MANY = 0.9

_RESULTS_OR_RECEIVED = re.compile(
    rb"^(?:Authentication-Results[ \t]*+:(.*+(?:\n[ \t].*+)*+)|Received[ \t]*+:)", re.IGNORECASE | re.MULTILINE
)
_TOKEN = re.compile(r'\\.|[()"]|[^\\()"]++', re.DOTALL)
_PUNCTUATION = re.compile(r"[\s;=<>]")
_AROUND_EQUALS = re.compile(r" ?= ?")
_ADDRESS = r"([^\s<>@,;:]++@[^\s<>@,;:]++)"
_MAILBOX = re.compile(rf"\s*+(?:{_ADDRESS}(?:\s*+<\1>)?|[^<>@]*+<{_ADDRESS}>)\s*+")
_ANY_ADDRESS = re.compile(rf"(?<![^\s<>@,;:]){_ADDRESS}")
_DOMAIN_PROPERTIES = {"dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}
# Endings such as co.uk, under which anyone can register a name.
_REGISTRY = re.compile(r"(?:ac|co|com|edu|gov|ne|net|or|org)\.[a-z]{2}")


class Check(NamedTuple):
    method: str
    result: str
    properties: dict[str, str]


class Report(NamedTuple):
    """One Authentication-Results header, or a run of them under the name of the first."""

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


def claimed_authors(head: bytes) -> list[str]:
    """Every address in the From header outside quotes and comments, however malformed the rest of it is."""
    return _ANY_ADDRESS.findall(_without_comments(",".join(raw_fields(head, "From")), quoted_as="_"))


def covering_names(host: str) -> list[str]:
    """The entries that stand for `host`, narrowest first: a.example.org, *.a.example.org, *.example.org."""
    labels = host.split(".")
    suffixes = (".".join(labels[cut:]) for cut in range(len(labels) - 1))
    return [host, *(f"*.{suffix}" for suffix in suffixes)]


def is_too_wide_to_trust(name: str) -> bool:
    suffix = name.removeprefix("*.")
    return suffix != name and ("." not in suffix or _REGISTRY.fullmatch(suffix) is not None)


def trusted_report(head: bytes, servers: Collection[str]) -> Report | None:
    """What the topmost run of headers from `servers` says. Each is a name, or a suffix such as *.icloud.com."""
    return _trusted_run(_reports(head), servers) if servers else None


def usual_server(messages: Iterable[bytes]) -> str | None:
    """The narrowest name or suffix that tops most of these messages and proves their senders: probably the user's own.

    The messages' header blocks are enough.
    """
    on_top: Counter[str] = Counter()
    proved: Counter[str] = Counter()
    total = 0
    for raw in messages:
        total += 1
        head = raw[: header_end(raw)]
        reports = list(_reports(head))
        topmost = next(filter(None, reports), None)
        if topmost is None or not topmost.server:
            continue
        domain = (sole_author(head) or "").rpartition("@")[2].lower()
        for name in itertools.filterfalse(is_too_wide_to_trust, covering_names(topmost.server)):
            on_top[name] += 1
            report = _trusted_run(reports, [name])
            if domain and report and report.proves(domain):
                proved[name] += 1
    candidates = {name: count for name, count in proved.items() if 2 * on_top[name] > total}
    if not candidates:
        return None
    enough = _NEARLY_AS_MANY * max(candidates.values())
    return max((name for name, count in candidates.items() if count >= enough), key=_narrowness)


def _narrowness(name: str) -> tuple[bool, int]:
    return not name.startswith("*."), len(name)


def _reports(head: bytes) -> Iterator[Report | None]:
    """Each Authentication-Results header, from the top. None stands for a Received header."""
    for field in itertools.islice(_RESULTS_OR_RECEIVED.finditer(head), _MAX_FIELDS):
        yield None if field[1] is None else _parse_report(field[1].decode(errors="replace"))


def _trusted_run(reports: Iterable[Report | None], servers: Collection[str]) -> Report | None:
    """A run ends at a Received header or a stranger's report, since what lies below those came from outside."""
    run: Report | None = None
    for report in reports:
        if report is None or not any(name in servers for name in covering_names(report.server)):
            if run is None:
                continue
            break
        run = run or Report(report.server, [])
        # A lower header cannot overrule a higher one, in case the server has let a forged copy through.
        settled = {check.method for check in run.checks}
        run.checks.extend(check for check in report.checks if check.method not in settled)
        if not any(check.result for check in report.checks):  # It says that no checks were made, or was not read.
            break
    return run


def _parse_report(field: str) -> Report:
    text = _AROUND_EQUALS.sub("=", " ".join(_without_comments(field).lower().split()))
    clauses = [clause.split() for clause in text.split(";")]
    if not clauses[0]:
        server = ""
    elif "=" in clauses[0][0]:
        server = UNNAMED_SERVER
    else:
        server = clauses.pop(0)[0][:_NAME_LENGTH]
    if len(field) > _FIELD_LENGTH:  # It keeps its place as the topmost, and proves nothing: its end was not read.
        return Report(server, [])
    checks = []
    for outcome, *properties in filter(None, clauses):
        method, _, result = outcome.partition("=")
        # Reversed, so that of two values the first is kept.
        values = {name: value for name, _, value in (item.partition("=") for item in reversed(properties))}
        checks.append(Check(method.partition("/")[0], result, values))
    return Report(server, checks)


def _without_comments(field: str, quoted_as: str | None = None) -> str:
    """`field` without (comments), and with each "quoted string" made one harmless word, or else `quoted_as`."""
    kept = []
    depth = 0  # Of nested comments.
    quoted = False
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
    """Whether the identity's domain is `domain`, or one is a subdomain of the other."""
    parent, child = sorted([identity.rpartition("@")[2].rstrip("."), domain], key=len)
    return child == parent or ("." in parent and child.endswith(f".{parent}"))
