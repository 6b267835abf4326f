"""Solving again and expiring, which readers start and never wait for."""

import sqlite3
import threading
from contextlib import closing

import pytest

from mailmargin.spam import Filter, Filters
from mailmargin.spam.lessons import bulk
from tests.spam.mail import TAUGHT, margins, odd, trained


def query(home, sql):
    with closing(sqlite3.connect(home / "lessons.sqlite")) as connection, connection:
        return connection.execute(sql).fetchall()


@pytest.fixture
def held_rebuilds(monkeypatch):
    """The owners whose rebuilds have begun. None ends until `release` is set."""

    class Held(list):
        release = threading.Event()

    rebuild, begun = bulk.rebuild, Held()

    def held(replica, *args, **kwargs):
        begun.append(replica.owner)
        assert begun.release.wait(30)
        rebuild(replica, *args, **kwargs)

    monkeypatch.setattr(bulk, "rebuild", held)
    yield begun
    begun.release.set()


def test_old_weights_answer_while_one_process_repairs(home, held_rebuilds):
    with trained(Filter()) as first, Filter() as second:
        before = margins(first), margins(second)
        query(home, "DELETE FROM snapshots")
        query(home, "UPDATE accounts SET state = json_set(state, '$.revision', 'new', '$.snapshot', 'new')")
        assert (margins(first) == before[0]).all()
        assert (margins(second) == before[1]).all()
        held_rebuilds.release.set()
    assert held_rebuilds == [""]
    assert query(home, "SELECT count(*) FROM snapshots") == [(1,)]


@pytest.mark.parametrize(("main_lessons", "has_own_weights"), [(100, True), (0, False)])
def test_a_user_is_answered_while_catching_up_with_a_grown_main(home, held_rebuilds, main_lessons, has_own_weights):
    with trained(Filter()) as main:
        main.for_user("ann").learn(odd(1), "spam")
        shared = main.classify(odd(1)).margin
    query(home, f"UPDATE accounts SET state = json_set(state, '$.main_lessons', {main_lessons}) WHERE owner = 'ann'")
    with Filter(user="ann") as ann:
        assert (ann.classify(odd(1)).margin > shared + 0.1) == has_own_weights
        held_rebuilds.release.set()
    with Filter(user="ann") as ann:
        assert ann.judge().own.manifest.main_lessons == 300
    assert held_rebuilds == ["ann"]


def test_the_sites_limit_on_the_count_reaches_its_users():
    site = trained()
    ann = trained(site.for_user("ann"), TAUGHT[:50])
    site.configure(keep_lessons=40)
    assert len(ann.taught_labels()) == 40
    ann.configure(keep_lessons=1000)
    ann.learn(odd(1), "spam")
    assert len(ann.taught_labels()) == 40


@pytest.mark.parametrize("use", [lambda site: site.get().classify(odd(2)), lambda site: site.get().status()])
def test_old_lessons_go_though_nobody_teaches_and_their_owner_gets_no_mail(home, use):
    with trained(Filter()) as main:
        main.for_user("ann").learn(odd(1), "spam")
        main.configure(keep_days=30)
    query(home, "UPDATE lessons SET taught = taught - 31 * 86400 WHERE id <= 100")
    with Filters() as site:
        use(site)
    assert query(home, "SELECT owner, count(*) FROM excerpts GROUP BY owner") == [("", 200)]
