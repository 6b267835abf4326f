"""What the filter promises, on real mail."""

import random
import re

import numpy as np
import pytest

from benchmarks import bench_life
from benchmarks.bench_accuracy import first_day
from benchmarks.data import corpus
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter, read_message
from tests.spam.mail import called_spam, is_spam, margins, real, trained


@pytest.fixture(scope="module")
def taught_a_thousand():
    return trained(lessons=real("trec06p", 0, 1000))


def test_it_is_useful_straight_after_training(taught_a_thousand):
    tested = real("trec06p", 1000, 2000)
    called = called_spam(taught_a_thousand, tested)
    assert (called == is_spam(tested)).mean() >= 0.95
    assert not called[~is_spam(tested)].any()


def test_online_it_ranks_three_times_as_well_as_bogofilter():
    lessons, verdicts = real("enron2", 0, None), []
    with Filter.in_memory() as spam_filter:
        for raw, label in lessons:
            verdicts.append(spam_filter.classify(raw))
            spam_filter.learn(raw, label)
    truth, called = is_spam(lessons), np.array([verdict.label == "spam" for verdict in verdicts])
    # bogofilter's figures here are 0.301%, and 45.9% of spam missed.
    assert 1 - auc(truth, [verdict.margin for verdict in verdicts]) < 0.00301 / 3
    assert called[~truth].mean() <= 0.001
    assert 1 - called[truth].mean() < 0.459 / 2


def near_copy(raw):
    draw, head = random.Random(0), read_message(raw).head
    body = re.sub(
        rb"(?<= )[a-z]{3,}(?= )", lambda word: word[0][:: -1 if draw.random() < 0.05 else 1], raw[len(head) :]
    )
    return re.sub(rb"(?im)^message-id:.*", b"Message-ID: <1@other.example>", head) + body + b"\nref 8ad7f6\n"


@pytest.mark.parametrize("user", [None, "ann"])
def test_one_lesson_turns_a_message_and_its_near_copy_and_can_be_taken_back(taught_a_thousand, user):
    spam_filter = taught_a_thousand.copy_in_memory()
    spam_filter = spam_filter.for_user(user) if user else spam_filter
    spam_filter.learn(*real("trec06p", 2999, 3000)[0])
    others = real("trec06p", 1000, 1100)
    before = margins(spam_filter, others)
    for raw, label in real("trec06p", 3000, 3200)[::20]:
        opposite = "ham" if label == "spam" else "spam"
        spam_filter.learn(raw, opposite)
        assert spam_filter.classify(raw).label == spam_filter.classify(near_copy(raw)).label == opposite
        spam_filter.forget(raw)
        assert abs(margins(spam_filter, others) - before).max() < 0.05


def test_the_first_day_at_a_new_provider():
    """Ham is an old archive. This month's Junk, and all new mail, came through a server that the archive never saw."""
    taught, tested = (
        [(file.read_bytes(), label) for label, file in part] for part in first_day(corpus("spamassassin"))
    )
    relay = b"Received: from in.new.example by mailbox.new.example with LMTP; Mon, 5 Jan 2026\nDelivered-To: me@new\n"
    spam_filter = trained(lessons=[(relay + raw if label == "spam" else raw, label) for raw, label in taught])
    tested = [(relay + raw, label) for raw, label in tested]
    assert called_spam(spam_filter, tested)[~is_spam(tested)].mean() < 0.01
    assert auc(is_spam(tested), margins(spam_filter, tested)) > 0.98


def test_a_user_who_teaches_only_missed_spam_keeps_their_ham():
    user = trained(lessons=real("enron1", 0, 3000)).for_user("ann")
    tested = real("enron2", 4500, 5500)
    truth, before = is_spam(tested), called_spam(user, tested)
    for raw, label in real("enron2", 3000, 3800):
        if label == "spam" and user.classify(raw).label != "spam":
            user.learn(raw, label)
    after = called_spam(user, tested)
    assert after[truth].mean() > before[truth].mean()
    assert after[~truth].mean() < 0.02


def test_an_owner_who_only_drags_spam_keeps_their_ham():
    """Without learning from silence, 8% of this ham turns unsure."""
    truth, scores, verdicts = bench_life.live("Mailmargin", "enron2", "junk-only", bench_life.opening)
    assert np.mean(verdicts[~truth] == "spam") < 0.002
    assert np.mean(verdicts[~truth] == "unsure") < 0.03
    assert np.mean(verdicts[truth] != "spam") < 0.18
    assert 1 - auc(truth, scores) < 0.0015


def test_a_filter_with_little_ham_does_not_teach_itself_that_new_ham_is_spam():
    """The first 60 ham here are unlike the rest, which soon has the margins of spam."""
    truth, _, verdicts = bench_life.live("Mailmargin", "spamassassin", "idle", bench_life.little_ham)
    assert np.mean(verdicts[~truth] == "spam") < 0.05
