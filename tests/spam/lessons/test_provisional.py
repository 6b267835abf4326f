import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from mailmargin.spam import Filter, Filters, read_message
from mailmargin.spam.lessons import provisional
from mailmargin.spam.synthetic import synthetic_mail
from tests.spam.mail import TAUGHT, margins, message, odd, real, trained

DELIVERED = synthetic_mail(500, seed=3)


def lived(spam_filter, mail=DELIVERED):
    for raw, _ in mail:
        spam_filter.deliver(raw)
    spam_filter.deliveries.flush()
    return spam_filter


def provisional_lessons(spam_filter, mail):
    """Each of `mail` that is one, with whether it is taught as spam."""
    with spam_filter._main.reading() as queries:
        stages = {lesson.identity: lesson.stage.name for lesson in queries.deliveries.provisional()}
    return [(raw, stages[identity].lower()) for raw, _ in mail if (identity := read_message(raw).identity) in stages]


def rows(home, table):
    with closing(sqlite3.connect(home / "lessons.sqlite")) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.fixture(scope="module")
def trec():
    return trained(lessons=real("trec06p", 0, 600)), real("trec06p", 600, 1200)


def test_delivery_teaches_and_classifying_leaves_no_trace(home):
    with trained(Filter()) as spam_filter:
        before, record = margins(spam_filter), spam_filter.record()
        assert spam_filter.classify(odd(1)) == spam_filter.deliver(odd(1))
        margins(spam_filter, DELIVERED)
        spam_filter.deliveries.flush()
        assert rows(home, "deliveries") == 1
        status = lived(spam_filter).status()
        assert status.provisional > 0
        assert status.spam + status.ham == len(spam_filter.taught_labels()) == len(TAUGHT)
        assert np.array_equal(spam_filter.record(), record)
        assert abs(margins(spam_filter) - before).max() > 0.05
        with Filter() as other:
            np.testing.assert_allclose(margins(other), margins(spam_filter), atol=1e-4)


def test_an_untaught_filter_writes_nothing(home):
    with Filter() as spam_filter:
        lived(spam_filter, DELIVERED[:60])
    assert not home.exists()


def test_no_text_of_delivered_mail_is_stored(home, tmp_path):
    with trained(Filter()) as spam_filter:
        lived(spam_filter, [(raw.replace(b"Subject: ", b"Subject: xyzzy ") + b"xyzzy", "") for raw, _ in DELIVERED])
        assert spam_filter.status().provisional
        assert not any(b"xyzzy" in file.read_bytes() for file in home.iterdir())


def test_what_is_noted_is_written_on_closing(home):
    trained(Filter()).close()
    with Filter() as spam_filter:
        spam_filter.deliver(odd(1))
    assert rows(home, "deliveries") == 1


def test_a_replay_is_learned_from_as_it_goes(home):
    with Filters() as filters:
        trained(filters.get())
        for raw, _ in DELIVERED:
            filters.get("ann").deliver(raw)
        assert rows(home, "deliveries") >= 50


def test_a_locked_store_holds_up_no_delivery(home):
    trained(Filter()).close()
    with closing(sqlite3.connect(home / "lessons.sqlite", isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with Filter() as spam_filter:  # Waiting for the lock would take two minutes, and then fail.
            verdicts = [spam_filter.deliver(raw).label == label for raw, label in DELIVERED[:120]]
        assert spam_filter.deliveries._thread.is_alive()
        holder.execute("ROLLBACK")
    assert np.mean(verdicts) > 0.9
    spam_filter.deliveries.flush()
    spam_filter.close()


def test_a_failing_store_fails_no_delivery(home, caplog):
    with trained(Filter()) as spam_filter:
        with closing(sqlite3.connect(home / "lessons.sqlite")) as connection, connection:
            connection.execute("CREATE TRIGGER no BEFORE INSERT ON deliveries BEGIN SELECT RAISE(FAIL, 'no room'); END")
        before = margins(spam_filter)
        assert (margins(lived(spam_filter)) == before).all()
    assert caplog.text.count("not being learned from") == 1


@pytest.mark.parametrize("bulk", [False, True])
def test_a_real_lesson_replaces_a_provisional_one(bulk):
    spam_filter = lived(trained())
    raw, label = provisional_lessons(spam_filter, DELIVERED)[0]
    opposite = "ham" if label == "spam" else "spam"
    spam_filter.train([(raw, opposite)]) if bulk else spam_filter.learn(raw, opposite)
    assert not provisional_lessons(lived(spam_filter), [(raw, "")])
    assert spam_filter.classify(raw).label in (["unsure", opposite] if bulk else [opposite])


def test_they_are_bounded_in_number_and_age(home, monkeypatch):
    monkeypatch.setattr(provisional, "MAX_LESSONS", 12)
    monkeypatch.setattr(provisional, "_MAX_LOGGED", 150)
    with trained(Filter()) as spam_filter:
        assert 0 < lived(spam_filter).status().provisional <= 12
        assert rows(home, "deliveries") < 330
        later = time.time() + (provisional.MAX_DAYS + 1) * 86400
        monkeypatch.setattr(time, "time", lambda: later)
        assert lived(spam_filter, [(odd(1), "")]).status().provisional == 0
        assert rows(home, "deliveries") == rows(home, "delivery_features") == 1
        assert min(spam_filter.judge().own.model.support) > 0


def test_a_quiet_mailbox_learns_after_some_days(monkeypatch):
    spam_filter = lived(trained(), DELIVERED[:40])
    assert spam_filter.status().provisional == 0
    later = time.time() + 5 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert lived(spam_filter, [(odd(1), "")]).status().provisional > 0


def test_turning_it_off_erases_what_was_learned(home):
    with trained(Filter()) as spam_filter:
        before, thresholds = margins(spam_filter), spam_filter.thresholds
        lived(spam_filter).configure(learn_from_silence=False)
        lived(spam_filter)
        assert rows(home, "deliveries") == rows(home, "delivery_features") == 0
        assert abs(margins(spam_filter) - before).max() < 0.1
        assert spam_filter.thresholds == thresholds


def test_they_outlast_a_rebuild_a_train_and_an_export(tmp_path):
    spam_filter, copy = lived(trained()), Filter.in_memory()
    before, status = margins(spam_filter, DELIVERED), spam_filter.status()
    drift = abs(margins(trained(), DELIVERED) - before).mean()
    spam_filter.export_lessons(tmp_path / "lessons.gz")
    copy.import_lessons(tmp_path / "lessons.gz")
    spam_filter.train([(odd(1), "spam")])
    spam_filter.rebuild()
    for each in (spam_filter, copy):
        assert each.status().provisional == status.provisional
        assert abs(margins(each, DELIVERED) - before).mean() < 0.7 * drift


def test_users_mail_teaches_the_main_model_and_a_correction_only_withdraws_its_lesson():
    with Filters() as filters:
        main, ann, bob = trained(filters.get()), filters.get("ann"), filters.get("bob")
        lived(ann)
        assert filters.users() == []
        lessons, before, thresholds = provisional_lessons(main, DELIVERED), margins(bob), bob.thresholds
        ann.learn(*lessons[0])
        ann.learn(odd(1), "spam")
        assert (margins(bob) == before).all()
        raw, label = lessons[1]
        ann.learn(raw, "ham" if label == "spam" else "spam")
        assert provisional_lessons(main, DELIVERED) == [lessons[0], *lessons[2:]]
        assert (bob.classify(raw).margin > 0) == (label == "spam")
        assert bob.thresholds == thresholds
        assert main.status().recent.dragged == 0


def test_a_correction_that_overtakes_its_delivery_still_counts():
    main = lived(trained())
    ham = odd(1) + TAUGHT[[label for _, label in TAUGHT].index("ham")].raw
    main.for_user("ann").learn(ham, "spam")
    assert not provisional_lessons(lived(main, [(ham, ""), *synthetic_mail(500, seed=4)]), [(ham, "")])


@pytest.mark.parametrize("band", [(-0.7, -0.4), (-0.1, 0.3), (0.5, 0.8)])
def test_a_flood_of_borderline_copies_moves_it_little_more_than_one_copy(trec, band):
    start, mail = trec
    long_mail = (raw for raw, _ in mail if len(read_message(raw).text) > 600 and b"boundary" not in raw.lower())
    borderline = next(raw for raw in long_mail if band[0] < start.classify(raw).margin < band[1])
    copies = [(borderline + b"\n" + odd(number)[-60:], "") for number in range(400)]
    probes, ordinary = [*copies[-20:], *real("trec06p", 1200, 1500)], [pair for pair in mail if pair[0] != borderline]
    one, flooded = (
        lived(start.copy_in_memory(), [*ordinary[:100], *copies[:count], *ordinary[100:]]) for count in (1, 380)
    )
    moved = margins(flooded, probes) - margins(one, probes)
    assert abs(moved[:20].mean()) < 0.15
    assert abs(moved[20:].mean()) < 0.03
    assert abs(flooded.thresholds.spam - one.thresholds.spam) < 0.02
    assert flooded.status().recent.delivered <= one.status().recent.delivered + 5


def test_mail_that_a_rule_decides_teaches_nothing():
    spam_filter = trained()
    gtube = message("XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X")
    assert lived(spam_filter, [(gtube, ""), (odd(1), "")]).status().recent.delivered == 1
