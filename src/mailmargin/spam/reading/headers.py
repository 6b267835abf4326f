"""Raw header fields: where they end, what they hold, and when they say that the message came."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_EMPTY_LINE = re.compile(rb"\n\r?\n")


def parse_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text[:100])
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def delivered_at(raw: bytes) -> datetime | None:
    """The time on the topmost Received line, which the user's own server wrote; failing that, the sender's Date."""
    head = raw[: header_end(raw)]
    stamps = [field.rpartition(";")[2] for field in raw_fields(head, "Received")] + raw_fields(head, "Date")
    return next(filter(None, map(parse_date, stamps)), None)


def header_end(raw: bytes, start: int = 0, end: int | None = None) -> int:
    """Where the body of the message at `raw[start:end]` begins: after the first empty line, or else at the end."""
    end = len(raw) if end is None else end
    if raw.startswith((b"\n", b"\r\n"), start, end):
        return raw.index(b"\n", start) + 1
    empty_line = _EMPTY_LINE.search(raw, start, end)
    return empty_line.end() if empty_line else end


def raw_fields(head: bytes, name: str) -> list[str]:
    """The undecoded values of the header `name`, topmost first."""
    pattern = rb"^%s[ \t]*+:(.*+(?:\n[ \t].*+)*+)" % name.encode()
    return [value.decode(errors="replace") for value in re.findall(pattern, head, re.IGNORECASE | re.MULTILINE)]
