"""When a message came, by its headers."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from mailmargin.spam.authentication import raw_fields
from mailmargin.spam.marking import header_end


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
