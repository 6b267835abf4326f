"""Nothing that the filter has acknowledged is lost, and nothing that it has forgotten is kept."""

import gzip
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from mailmargin.spam import Filter, StoreError
from mailmargin.spam.learning import bulk_solver, steps
from mailmargin.spam.lessons import bulk
from mailmargin.spam.store.queries import Origin
from tests.spam.mail import TAUGHT, margins, message, odd, trained

ROOT = Path(__file__).parents[3]
TEACHER = """
import sys
from mailmargin.spam import Filter, StoreError
from mailmargin.spam.store.queries import Origin
from tests.spam.mail import odd
with Filter() as spam_filter:
    {prepare}
    for number in range({first}, {last}):
        try:
            spam_filter.learn(odd(number), "spam" if number % 2 else "ham")
        except StoreError as error:
            sys.exit(str(error))
        print(number, flush=True)
"""


def teacher(first, last, prepare="pass"):
    code = TEACHER.format(first=first, last=last, prepare=prepare)
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=ROOT)


def assert_holds(numbers):
    """The lessons are there, and the weights have learned them."""
    with Filter() as spam_filter:
        for number in numbers:
            assert spam_filter.taught(odd(number)) == ("spam" if number % 2 else "ham")
            assert (spam_filter.classify(odd(number)).margin > 0) == number % 2
        assert sum(spam_filter.status()[:2]) == len(spam_filter.taught_labels())


def alter(home, sql):
    with closing(sqlite3.connect(home / "lessons.sqlite")) as connection, connection:
        connection.execute(sql)


def test_lessons_survive_kill_9():
    acknowledged = []
    for attempt in range(3):
        with teacher(1000 * attempt, 1000 * attempt + 999) as process:
            acknowledged += [int(process.stdout.readline()) for _ in range(10)]
            time.sleep(0.004 * attempt)
            process.kill()
            acknowledged += map(int, process.stdout)
    assert_holds(acknowledged)


def test_lessons_survive_a_full_disk():
    """A limit on the size of files makes writes fail part way, as a full disk does, and needs no root."""
    with teacher(0, 999, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (700_000,) * 2)") as process:
        printed, complaint = process.communicate()
    acknowledged = list(map(int, printed.split()))
    assert 0 < len(acknowledged) < 999
    assert b"Cannot write the store" in complaint
    assert b"full" in complaint
    assert_holds(acknowledged)


def test_a_failed_write_leaves_no_trace_in_memory(home):
    with trained(Filter()) as spam_filter:
        before = margins(spam_filter)
        alter(home, "CREATE TRIGGER stop BEFORE UPDATE ON accounts BEGIN SELECT RAISE(FAIL, 'no room'); END")
        with pytest.raises(StoreError, match="no room"):
            spam_filter.learn(odd(1), "spam")
        assert (margins(spam_filter) == before).all()
        alter(home, "DROP TRIGGER stop")
        assert spam_filter.learn(odd(1), "spam")


def test_eight_processes_teach_at_once():
    processes = [teacher(100 * n, 100 * n + 12, "print(flush=True)") for n in range(8)]
    acknowledged = [int(number) for process in processes for number in process.communicate()[0].split()]
    assert len(acknowledged) == 96
    assert_holds(acknowledged)


def test_threads_share_one_filter():
    def teach(number):
        spam_filter.learn(odd(number), "spam" if number % 2 else "ham")
        return spam_filter.classify(odd(number)).margin > 0

    with Filter() as spam_filter, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(teach, range(40))) == [False, True] * 20
    assert_holds(range(40))


def test_two_open_filters_stay_in_step():
    with Filter() as first, Filter() as second:
        for number in range(130):  # Enough for a new snapshot.
            (first if number % 3 else second).learn(odd(number), "spam" if number % 2 else "ham")
            if number % 25 == 24:
                second.forget(odd(number - 2))
                first.forget(odd(number // 25))
        with Filter() as third:
            for other in (second, third):
                np.testing.assert_allclose(margins(first), margins(other), atol=1e-4)


def test_lessons_taught_and_forgotten_during_a_bulk_solve_are_respected(monkeypatch):
    learn = bulk_solver.BulkSolver.learn

    def interrupted(*arguments):
        held_out = learn(*arguments)
        with Filter() as other:
            other.learn(odd(1), "spam")
            other.forget(odd(3))
        return held_out

    monkeypatch.setattr(bulk_solver.BulkSolver, "learn", interrupted)
    with trained(Filter(), [*TAUGHT, (odd(3), "spam")]) as spam_filter:
        assert [spam_filter.classify(odd(n)).margin > 0.9 for n in (1, 3)] == [True, False]


def test_an_interrupted_train_is_finished_by_the_next(monkeypatch):
    with monkeypatch.context() as patch, Filter() as spam_filter:
        patch.setattr(bulk, "solve_pending", lambda replica: None)
        spam_filter.train(TAUGHT)
        assert "not learned" in spam_filter.status().advice
    with trained(Filter()) as spam_filter:
        np.testing.assert_allclose(margins(spam_filter), margins(trained()), atol=1e-4)


def test_the_model_stays_within_its_budget(monkeypatch):
    for module in (steps, bulk_solver):
        monkeypatch.setattr(module, "MAX_SUPPORT", 30)
    with trained(Filter()) as spam_filter, Filter() as other:
        for number in range(5):
            spam_filter.learn(odd(number), "spam")
        assert len(spam_filter.judge().own.model.support) <= 30
        np.testing.assert_allclose(margins(spam_filter), margins(other), atol=1e-4)


def test_only_the_owner_can_read_it(home):
    with trained(Filter()):
        assert {path.stat().st_mode & 0o077 for path in [home, *home.iterdir()]} == {0}


@pytest.mark.parametrize("bulk", [False, True])
def test_forgetting_erases_the_text(home, bulk):
    secret = message("my password is xyzzyplugh " * 900)
    with Filter() as spam_filter, Filter() as reader:
        spam_filter.train([(secret, "ham")]) if bulk else spam_filter.learn(secret, "ham")
        spam_filter.train(TAUGHT) if bulk else spam_filter.learn(odd(1), "spam")
        reader.classify(secret)
        assert any(b"xyzzyplugh" in file.read_bytes() for file in home.iterdir())
        spam_filter.forget(secret)
        assert not any(b"xyzzyplugh" in file.read_bytes() for file in home.iterdir())


def test_retention_by_count():
    spam_filter = trained(lessons=[(odd(1), "spam"), *TAUGHT])
    spam_filter.configure(keep_lessons=250)
    spam_filter.learn(odd(3), "spam")
    assert len(spam_filter.taught_labels()) == 250
    assert [spam_filter.classify(odd(n)).margin > 0.9 for n in (1, 3)] == [False, True]


def test_retention_keeps_some_of_each_label():
    spam_filter = trained(lessons=sorted(TAUGHT, key=lambda lesson: lesson.label))
    spam_filter.configure(keep_lessons=100)
    assert spam_filter.status()[:2] == (75, 25)


def test_retention_by_age(home):
    with trained(Filter()) as spam_filter:
        spam_filter.configure(keep_days=30)
        alter(home, "UPDATE lessons SET taught = taught - 31 * 86400 WHERE id <= 100")
        spam_filter.learn(odd(1), "spam")
        assert sum(spam_filter.status()[:2]) == 201
        assert spam_filter.taught(TAUGHT[0].raw) is None


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE snapshots SET weights = zeroblob(length(weights))",
        "DELETE FROM snapshots",
        "UPDATE accounts SET state = json_set(state, '$.recipe', -1)",
    ],
)
def test_weights_are_solved_again_from_the_lessons(home, damage):
    with trained(Filter()) as spam_filter:
        before = margins(spam_filter)
    alter(home, damage)
    with Filter() as spam_filter:
        assert abs(margins(spam_filter) - before).max() < 0.1


def test_a_newer_store_is_refused(home):
    trained(Filter()).close()
    alter(home, "UPDATE format SET version = version + 1")
    with Filter() as spam_filter, pytest.raises(StoreError, match="Upgrade"):
        spam_filter.learn(odd(1), "spam")


def test_a_store_that_is_upgraded_under_a_running_filter_is_not_called_damaged(home):
    with trained(Filter()) as spam_filter:
        alter(home, "UPDATE format SET version = version + 1")
        alter(home, """UPDATE accounts SET state = '{"a_later_field": 1}'""")
        with pytest.raises(StoreError, match="Upgrade"):
            spam_filter.learn(odd(1), "spam")
        assert spam_filter.classify(odd(1)).label in ("ham", "unsure", "spam")


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_damaged_store_is_reported_and_left_alone(home, content):
    home.mkdir()
    (home / "lessons.sqlite").write_bytes(content)
    with Filter() as spam_filter:
        for action in (spam_filter.classify, lambda raw: spam_filter.learn(raw, "ham")):
            with pytest.raises(StoreError, match="spam repair"):
                action(odd(1))
    assert (home / "lessons.sqlite").read_bytes() == content


def test_a_loaded_filter_answers_while_its_store_is_out_of_reach(home):
    with trained(Filter()) as spam_filter:
        before = margins(spam_filter)
        alter(home, "ALTER TABLE accounts RENAME TO elsewhere")
        assert (margins(spam_filter) == before).all()
        with pytest.raises(StoreError):
            spam_filter.status()


def test_a_store_of_version_1_opens(home):
    """It holds 60 synthetic lessons, the last 10 taught one by one, and one lesson of the user ann."""
    home.mkdir()
    (home / "lessons.sqlite").write_bytes(gzip.decompress((Path(__file__).parent / "store-v1.sqlite.gz").read_bytes()))
    probes = [(message("Claim your free prize now"), ""), (message("The meeting notes are in the team folder"), "")]
    with Filter() as spam_filter, Filter(user="ann") as ann:
        assert (len(spam_filter.taught_labels()), ann.taught(odd(1))) == (60, "spam")
        with spam_filter._own.reading() as queries:
            assert [entry.origin == Origin.SORTED for entry in queries.entries_from(0, 99)] == 50 * [True] + 10 * [
                False
            ]
        np.testing.assert_allclose(
            [margins(spam_filter, probes), margins(ann, probes)], [[0.021, -0.5864], [0.1464, -0.4556]], atol=0.001
        )
