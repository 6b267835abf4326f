import json
import re
from datetime import date, timedelta

import numpy as np
import pytest

from mailmargin.spam import Filter
from mailmargin.spam.site.activity import DayOfUser, warnings
from tests.spam.mail import odd, trained

TODAY = date(2027, 3, 1)


def days(rescues, messages=1000, user="ann"):
    """The last of `rescues` is today's."""
    return [
        DayOfUser((TODAY - timedelta(ago)).isoformat(), user, messages, 0, 0, 0, int(count))
        for ago, count in enumerate(reversed(rescues))
    ]


@pytest.mark.parametrize(
    ("rows", "warns"),
    [
        (days([1] * 34 + [12]), True),
        (days([1] * 28 + [3] * 7), True),
        (days([5], messages=100), True),
        (days([2], messages=10), False),
        (days([5] * 35), False),
        (days([200] * 33 + [260] * 2), False),
        (days([1] * 33) + days([10] * 2, messages=10_000), False),
    ],
)
def test_only_a_real_rise_is_warned_of(rows, warns):
    assert bool(warnings(rows, TODAY)) == warns


def test_one_users_trouble_shows_on_a_quiet_site_of_200():
    random = np.random.default_rng(0)
    rows = [row for user in range(200) for row in days(random.poisson(0.05, 35), 50, f"user{user}")]
    (warning,) = warnings(rows + days([0] * 34 + [6], 50), TODAY)
    assert warning.startswith("Rescues have risen for ann: 6 in 100 messages")


def test_commands_are_counted_and_the_counts_go_with_their_user(cli, home):
    trained(Filter(home)).close()
    for user in ("Ann", "ann", "bob"):
        assert "has no model" in cli("spam", "filter", "--user", user, stdin=odd(0)).stderr
    cli("spam", "explain", "--user", "bob", stdin=odd(0))
    for number, label in enumerate(["--spam", "--ham", "--ham", "--ham"]):
        cli("spam", "learn", label, "--user", "ann", stdin=odd(number))
    assert cli("spam", "status", "--user", "ann").stderr == ""
    found = json.loads(cli("spam", "stats", "--format", "json").stdout)
    counts = [
        (row["user"], row["ham"] + row["unsure"] + row["spam"], row["drags"], row["rescues"]) for row in found["rows"]
    ]
    assert counts == [("ann", 2, 1, 3), ("bob", 1, 0, 0)]
    assert re.search(r"(?s)\nbob .* 0 +0\s+All .* 1 +3\s+Warning: Rescues have risen", cli("spam", "stats").stdout)
    cli("spam", "users", "delete", "bob")
    cli("spam", "users", "delete", "ann")
    assert cli("spam", "stats", "--warnings-only").output == ""
    assert "Nothing was delivered" in cli("spam", "stats").stdout
