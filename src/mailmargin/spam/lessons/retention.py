"""Forgetting lessons that are past their limits. The main model's limits are the site's, and bind every user too."""

import time

from mailmargin.spam.lessons import provisional
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.lessons.settings import DAY_SECONDS, SETTINGS, stored_settings
from mailmargin.spam.results import Settings
from mailmargin.spam.store.queries import MAIN, ages, manifests

CHECK_SECONDS = 600  # How often a running process looks for lessons that have grown too old.


def limits(replica: Replica) -> Settings:
    """The owner's settings, with the site's limits where those are stricter."""
    own = replica.current().settings
    return own if replica.main is None else _stricter(own, replica.main.current().settings)


def apply_limits(replica: Replica) -> None:
    settings = limits(replica)
    more = settings.keep_days is not None or settings.keep_lessons is not None
    while more:
        with replica.session() as session:
            more = session.expire(settings)


def apply_to_users(main: Replica) -> None:
    with main.store.reading() as connection:
        users = [owner for owner in manifests(connection) if owner != MAIN]
    for user in users:
        apply_limits(main.of_owner(user))


def expire_by_age(main: Replica) -> None:
    """Every owner's, whether or not they still get any mail."""
    for owner in _overdue(main):
        replica = main.of_owner(owner)
        apply_limits(replica)
        settings = limits(replica)
        with replica.session() as session:
            provisional.learn_from_silence(session, settings)  # It drops the deliveries that are too old.


def expire_when_due(main: Replica) -> None:
    """`expire_by_age`, in the background. It costs nothing between checks, so every verdict may call it."""
    if time.monotonic() >= main.next_age_check:
        main.next_age_check = time.monotonic() + CHECK_SECONDS
        if _overdue(main):
            main.chores.start(lambda: expire_by_age(main))


def _overdue(main: Replica) -> list[str]:
    with main.store.reading() as connection:
        rows = ages(connection, SETTINGS, "keep_days")
    settings = {owner: stored_settings({"keep_days": days or "null"}) for owner, days, _ in rows}
    overdue = []
    for owner, _, oldest in rows:
        days = _stricter(settings[owner], settings.get(MAIN, Settings())).keep_days
        if days is not None and oldest < time.time() - days * DAY_SECONDS:
            overdue.append(owner)
    return overdue


def _stricter(own: Settings, site: Settings) -> Settings:
    return own._replace(
        keep_days=min(filter(None, (own.keep_days, site.keep_days)), default=None),
        keep_lessons=min(filter(None, (own.keep_lessons, site.keep_lessons)), default=None),
    )
