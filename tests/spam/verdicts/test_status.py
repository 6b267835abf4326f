"""Status and thresholds follow ordinary mail, whatever people choose to correct."""

import random

import numpy as np
import pytest

from mailmargin.spam import Filter, Training, read_message
from mailmargin.spam.synthetic import synthetic_mail
from tests.spam.mail import TAUGHT, called_spam, is_spam, odd, real, trained


def of(label, mail):
    return [pair for pair in mail if pair[1] == label]


@pytest.mark.parametrize("count", [60, 150])
def test_corrections_stay_out_of_the_record(count):
    spam_filter = trained(lessons=real("enron1", 0, 800))
    before = spam_filter.status()
    missed = [pair for pair in of("spam", real("enron1", 800, 2500)) if not called_spam(spam_filter, [pair])[0]]
    record = spam_filter.record()
    assert spam_filter.learn_many(missed[:count]).added >= count - 2
    assert np.array_equal(spam_filter.record(), record)
    assert spam_filter.thresholds == before.thresholds


def test_teaching_every_message_makes_a_record_without_being_told():
    spam_filter = Filter.in_memory()
    for lesson in TAUGHT:
        spam_filter.learn(*lesson)
    assert len(spam_filter.record().truth) > 250
    assert spam_filter.status().ready


@pytest.mark.parametrize("user", [None, "ann"])
def test_a_trained_message_that_is_still_misjudged_can_be_corrected(user):
    spam_filter = trained().for_user(user) if user else trained()
    raw = odd(1) + b"A last line"
    spam_filter.learn(raw, "spam")
    for number in range(8):
        spam_filter.learn(odd(1) + odd(2 + number)[-30:], "ham")
    assert spam_filter.classify(raw).label != "spam"
    assert spam_filter.learn(raw, "spam")
    assert spam_filter.classify(raw).label == "spam"
    assert not spam_filter.learn(raw, "spam")


def test_the_order_of_the_labels_does_not_spoil_the_record():
    mail = real("trec06p", 0, 700)
    spam, ham = of("spam", mail)[:300], of("ham", mail)[:60]
    apart, together = Filter.in_memory(), Filter.in_memory()
    apart.infer(spam)
    assert "more ham" in apart.why_unfit_to_move()
    apart.infer(ham)
    together.infer(spam + ham)
    assert apart.status().prediction == together.status().prediction
    assert apart.status().prediction.ham_misfiled.value < 0.05


def test_spam_that_was_kept_hardly_raises_the_threshold():
    mail, draw = real("enron1", 0, 3000), random.Random(0)
    kept = [(raw, "ham" if draw.random() < 0.05 else label) for raw, label in mail]
    inferred = Filter.in_memory()
    inferred.infer(kept)
    assert trained(lessons=kept).thresholds.spam > 0.8
    assert inferred.thresholds.spam < trained(lessons=mail).thresholds.spam + 0.1
    assert inferred.why_unfit_to_move() is None


def test_an_inferred_lesson_never_overrides_a_person():
    spam_filter = trained()
    spam_filter.learn(odd(1), "ham")
    assert spam_filter.infer([(odd(1), "spam"), (odd(2), "ham"), (odd(3), "ham"), (odd(4), "ham")]) == Training(3, 0, 1)
    spam_filter.learn(odd(3), "ham")
    spam_filter.infer([(odd(2), "spam"), (odd(2), "ham"), (odd(3), "spam")])
    spam_filter.infer([(odd(2), "ham")])
    assert [spam_filter.taught(odd(number)) for number in (1, 2, 3)] == ["ham", "spam", "ham"]
    assert spam_filter.forget_inferred(read_message(odd(number)).identity for number in (1, 3, 4)) == 1


def test_after_long_use_it_says_that_it_cannot_predict_and_stays_ready(tmp_path):
    spam_filter, mail = trained(lessons=real("trec06p", 0, 600)), real("trec06p", 600, 2600)
    assert spam_filter.status().prediction
    junked = [spam_filter.deliver(raw).label == "spam" for raw, _ in mail]
    spam_filter.export_lessons(tmp_path / "lessons.gz")
    copy = Filter.in_memory()
    copy.import_lessons(tmp_path / "lessons.gz")
    for status in (spam_filter.status(), copy.status()):
        assert (status.prediction, status.ready) == (None, True)
        assert "has changed since" in status.why_no_prediction
        assert status.thresholds.spam == pytest.approx(spam_filter.thresholds.spam, abs=0.01)
        assert status.recent.spam / status.recent.delivered == pytest.approx(np.mean(junked), abs=0.15)


def test_many_rescues_make_it_unfit_to_move():
    spam_filter, mail = trained(), synthetic_mail(300, seed=3)
    for raw, _ in mail:
        spam_filter.deliver(raw)
    assert spam_filter.why_unfit_to_move() is None
    for raw, _ in [pair for pair, junked in zip(mail, called_spam(spam_filter, mail), strict=True) if junked][:20]:
        spam_filter.learn(raw, "ham")
    assert "too much ham" in spam_filter.why_unfit_to_move()


def test_an_export_keeps_readiness_and_the_prediction(tmp_path):
    spam_filter, copy = Filter.in_memory(), Filter.in_memory()
    for lesson in TAUGHT[:200]:
        spam_filter.learn(*lesson, typical=True)
    for number in range(60):
        spam_filter.learn(odd(number), "spam")
    spam_filter.export_lessons(tmp_path / "lessons.gz")
    copy.import_lessons(tmp_path / "lessons.gz")
    assert np.array_equal(copy.record(), spam_filter.record())
    assert is_spam(TAUGHT[:200]).sum() >= copy.record().truth.sum()
    assert copy.status().ready and spam_filter.status().ready
