"""A site's verdicts, drags and rescues by day and user, and whether rescues are rising."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from scipy.special import betainc

from mailmargin.spam.store import Store, site_queries
from mailmargin.spam.store.queries import MAIN
from mailmargin.spam.store.site_queries import Occasion
from mailmargin.support.text import count

EVENTS = ("ham", "unsure", "spam", "drags", "rescues")

_RECENT_DAYS = (2, 7)  # A sudden rise shows in the first span, and a slow one in the second.
_EARLIER_DAYS = 28  # Before a span: what it is compared with.
_PRIOR_MESSAGES = 1000  # The earlier days count as having had this many more messages, with one more rescue.
_LEAST_RESCUES = 3  # Fewer are an anecdote.
_LEAST_RISE = 2  # Times the earlier rate. A large site would otherwise be warned of rises too small to matter.
_MOST_CHANCE = 0.001  # Of so many rescues at the earlier rate. It is low because every user is checked every day.


class DayOfUser(NamedTuple):
    day: str
    user: str | None  # None is mail that was scored for no user.
    ham: int
    unsure: int
    spam: int
    drags: int
    rescues: int


class Activity(NamedTuple):
    rows: list[DayOfUser]  # By day, and then by user.
    warnings: list[str]


def read_activity(store: Store, days: int, user: str | None = None) -> Activity:
    """The last `days` days, today included, of one user or of all."""
    today = date.today()
    with store.reading() as connection:
        counts = site_queries.counts_from(connection, _first_day(today, max(days, _RECENT_DAYS[-1] + _EARLIER_DAYS)))
    rows = [row for row in _rows(counts) if user is None or row.user == user]
    return Activity([row for row in rows if row.day >= _first_day(today, days)], warnings(rows, today))


def warnings(rows: list[DayOfUser], today: date) -> list[str]:
    by_user = defaultdict(list)
    for row in rows:
        by_user[row.user].append(row)
    groups = {f"for {user}" if user else "for the main model": own for user, own in by_user.items()}
    if len(groups) > 1:
        groups = {"on the site": rows} | groups
    return [f"Rescues have risen {whose}: {rise}" for whose, own in groups.items() if (rise := _rise(own, today))]


def totals(rows: Iterable[DayOfUser]) -> Counter[str]:
    summed: Counter[str] = Counter()
    for row in rows:
        summed.update({event: getattr(row, event) for event in EVENTS})
    return summed


def _rows(counts: Mapping[Occasion, int]) -> list[DayOfUser]:
    pairs = sorted({(occasion.day, occasion.owner) for occasion in counts})
    return [
        DayOfUser(
            day, None if owner == MAIN else owner, *(counts.get(Occasion(owner, day, event), 0) for event in EVENTS)
        )
        for day, owner in pairs
    ]


def _rise(rows: list[DayOfUser], today: date) -> str | None:
    for days in _RECENT_DAYS:
        start = _first_day(today, days)
        earlier_start = _first_day(today, days + _EARLIER_DAYS)
        recent = totals(row for row in rows if row.day >= start)
        earlier = totals(row for row in rows if earlier_start <= row.day < start)
        earlier_rescues = earlier["rescues"] + 1
        rate = earlier_rescues / (_messages(earlier) + _PRIOR_MESSAGES)
        # A rescue may be of older mail, so a quiet span still expects its share of the earlier days' rescues.
        expected = max(rate * _messages(recent), earlier["rescues"] * days / _EARLIER_DAYS)
        rescues = recent["rescues"]
        if rescues < max(_LEAST_RESCUES, _LEAST_RISE * expected):
            continue
        # The negative binomial's chance of that many or more, which allows for doubt about the earlier rate.
        if betainc(rescues, earlier_rescues, expected / (expected + earlier_rescues)) < _MOST_CHANCE:
            return (
                f"{rescues:,} in {count(_messages(recent), 'message')} over the last {days} days, against "
                f"{earlier['rescues']:,} in {_messages(earlier):,} over the {_EARLIER_DAYS} days before. "
                "Good mail is being junked."
            )
    return None


def _messages(events: Counter[str]) -> int:
    return events["ham"] + events["unsure"] + events["spam"]


def _first_day(today: date, days: int) -> str:
    return (today - timedelta(days - 1)).isoformat()
