import math
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from mailmargin.spam import Filter, Settings, Training, read_message
from mailmargin.support.errors import InputError
from tests.spam.mail import TAUGHT, UNSEEN, html, is_spam, margins, message, odd, trained


def test_it_works_before_any_lesson_and_writes_nothing(home):
    with Filter() as spam_filter:
        assert spam_filter.classify(message())[:3] == (0, 0.5, "unsure")
        assert not spam_filter.forget(message())
        assert spam_filter.train([]) == Training()
        spam_filter.rebuild()
        status = spam_filter.status()
    assert not status.ready
    assert "no lessons" in status.advice
    assert not home.exists()


def test_it_is_unsure_until_it_has_seen_both_labels():
    spam, ham = ([lesson for lesson in TAUGHT if lesson.label == label] for label in ("spam", "ham"))
    spam_filter = trained(lessons=spam + ham[:6])
    assert {spam_filter.classify(raw).label for raw, _ in UNSEEN} == {"unsure"}
    assert re.search(r"\d+ more ham", spam_filter.status().advice)


def test_training_makes_it_ready():
    spam_filter = trained()
    status = spam_filter.status()
    assert np.mean([spam_filter.classify(raw).label == label for raw, label in UNSEEN]) > 0.9
    assert (status.spam, status.ready, status.evidence) == (is_spam(TAUGHT).sum(), True, 1)
    assert abs(status.last_lesson.timestamp() - time.time()) < 600
    assert (
        status.prediction.ham_misfiled.low <= status.prediction.ham_misfiled.value < status.prediction.ham_misfiled.high
    )


def test_the_record_is_made_without_the_labels():
    """On labels that are noise, margins that had seen them would still rank them well."""
    lessons = [(odd(number), "spam" if number % 2 else "ham") for number in range(400)]
    online = Filter.in_memory()
    for lesson in lessons[:150]:
        online.learn(*lesson, typical=True)
    for spam_filter in (trained(lessons=lessons), online):
        assert spam_filter.status().prediction.one_minus_auc.value > 0.3
        assert not spam_filter.status().ready


def test_a_lesson_picked_for_being_hard_stays_out_of_the_record():
    spam_filter = trained()
    before = len(spam_filter.record().truth)
    spam_filter.learn(odd(1), "spam", typical=False)
    assert len(spam_filter.record().truth) == before


def test_teaching_again_changes_nothing():
    spam_filter = trained()
    assert spam_filter.learn(odd(1), "spam")
    before, delivered = (
        margins(spam_filter),
        b"Received: by mx\r\nX-Spam-Flag: YES\r\n" + odd(1).replace(b"\n", b"\r\n"),
    )
    assert not spam_filter.learn(delivered, "spam")
    assert spam_filter.train([(delivered, "spam"), *TAUGHT]) == Training(known=301)
    assert (margins(spam_filter) == before).all()


@pytest.mark.parametrize("bulk", [False, True])
def test_a_lesson_can_be_relabelled(bulk):
    spam_filter = trained()
    for label in ("spam", "ham", "spam"):
        spam_filter.train([(odd(1), label)]) if bulk else spam_filter.learn(odd(1), label)
        assert spam_filter.classify(odd(1)).label == spam_filter.taught(odd(1)) == label
        assert sum(spam_filter.status()[:2]) == 301


def test_a_message_given_both_labels_in_one_train_keeps_the_last():
    spam_filter = trained(lessons=[*TAUGHT, (odd(1), "ham"), (odd(1), "spam")])
    assert spam_filter.classify(odd(1)).label == "spam"


def test_forgetting_an_earlier_lesson_leaves_what_the_later_ones_taught():
    later = [(raw, "ham" if label == "spam" else "spam") for raw, label in UNSEEN[:4]]
    forgetful, reference = trained(), trained()
    forgetful.learn(odd(1), "spam")
    for lesson in later:
        forgetful.learn(*lesson)
        reference.learn(*lesson)
    assert forgetful.forget(odd(1))
    np.testing.assert_allclose(margins(forgetful), margins(reference), atol=1e-4)


def test_forgetting_a_lesson_from_a_bulk_train_is_close_to_never_having_had_it():
    spam_filter, reference = trained(lessons=[(odd(1), "spam"), *TAUGHT]), trained()
    spam_filter.forget(odd(1))
    probes = [*UNSEEN, (odd(1), "")]
    assert abs(margins(spam_filter, probes) - margins(reference, probes)).max() < 0.1


def test_rebuild_gives_one_answer_however_the_lessons_came():
    online, bulk = Filter.in_memory(), trained(lessons=TAUGHT[::-1])
    for lesson in TAUGHT:
        online.learn(*lesson)
    online.rebuild()
    bulk.rebuild()
    assert abs(margins(online) - margins(bulk)).max() < 0.02


def test_the_age_of_a_message_is_no_feature():
    def dated(date, year):
        fields = f"Received: from a by b; {date} {year}\nDate: {date} {year}\nMessage-ID: <{year}0105.1@a>\n"
        return message(f"Copyright {year}", headers=f"{fields}In-Reply-To: <1@a>; from Ann on {date}\n")

    spam_filter = trained(lessons=[*TAUGHT, (dated("Mon, 5 Jan", 2026), "spam")])
    assert spam_filter.classify(dated("Tue, 23 Jun", 1998)) == spam_filter.classify(dated("Mon, 5 Jan", 2026))


@pytest.mark.parametrize(
    "spell",
    [
        lambda word: message(f"{word}发票优惠代开" * 5, ""),
        lambda word: html(f"<table><td>{word}</table>"),
        lambda word: html(f'<a href="http://{word}.example/"><img src="http://{word}.example/a.gif"></a>'),
        lambda word: message("AAAA", "", f'Content-Type: application/zip; name="{word}.zip"\n'),
        lambda word: word.encode(),
    ],
)
def test_any_kind_of_message_can_be_learned(spell):
    spam_filter = trained()
    spam_filter.learn(spell("winnings"), "spam")
    spam_filter.learn(spell("timetable"), "ham")
    assert spam_filter.classify(spell("winningz")).margin > spam_filter.classify(spell("timetablez")).margin + 0.1


def test_an_explanation_adds_up_and_names_the_words():
    spam_filter = trained()
    spam_filter.learn(message("Meet the zorblax today 发票优惠"), "spam")
    for raw in (
        b"",
        b"\xff\f",
        b"$ !",
        html("<a href=x>é" * 900),
        message("A Zorblax, 发票!", headers="Received: x\n"),
    ):
        verdict, base, contributions = spam_filter.explain(raw)
        assert verdict == spam_filter.classify(raw)
        assert sum(weight for _, _, weight in contributions) == pytest.approx(verdict.margin, abs=1e-5)
        assert base == pytest.approx(0, abs=1e-5)
    words = [(text, weight) for place, text, weight in contributions if place == "text"]
    assert words[0][0] == "Zorblax"
    assert dict(words)["发票"] > 0
    assert "From" in {place for place, _, _ in contributions}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_streams_keep_their_order_and_survive_a_lost_file(n_jobs, tmp_path):
    spam_filter = Filter.in_memory()
    lost = _File(tmp_path / "lost")
    assert spam_filter.train([*TAUGHT, (lost, "ham"), *TAUGHT], n_jobs=n_jobs) == Training(300, 0, 300)
    *scored, error = spam_filter.classify_many([raw for raw, _ in UNSEEN * 10] + [lost], n_jobs=n_jobs)
    assert isinstance(error, FileNotFoundError)
    assert [row.verdict.margin for row in scored] == margins(spam_filter).tolist() * 10
    assert scored[-1].subject == read_message(UNSEEN[-1].raw).subject


class _File:
    def __init__(self, path: Path):
        self.read = path.read_bytes


def test_users_set_their_own_thresholds():
    spam_filter = trained()
    automatic = spam_filter.thresholds
    assert spam_filter.configure(spam_threshold=9, ham_threshold=-9) == Settings(-9, 9)
    assert {spam_filter.classify(raw).label for raw, _ in UNSEEN} == {"unsure"}
    spam_filter.configure(spam_threshold=None, ham_threshold=None)
    assert spam_filter.thresholds == automatic


@pytest.mark.parametrize(
    "bad",
    [{"spam_threshold": math.nan}, {"spam_threshold": 0, "ham_threshold": 1}, {"keep_days": 0}, {"keep_lessons": 1.5},
     {"keep_lessons": "9"}, {"colour": 1}],
)  # fmt: skip
def test_bad_settings_are_refused(bad):
    with pytest.raises(InputError):
        Filter.in_memory().configure(**bad)


def test_a_copy_in_memory_leaves_the_original_alone():
    with trained(Filter()) as spam_filter, spam_filter.copy_in_memory() as copy:
        np.testing.assert_allclose(margins(copy), margins(spam_filter), atol=1e-5)
        copy.learn(odd(1), "spam")
        assert spam_filter.taught(odd(1)) is None


def test_teaching_and_scoring_import_nothing_heavy():
    code = (
        "import sys; from mailmargin.spam import Filter; f = Filter(); f.learn(b'a b', 'spam'); f.classify(b'a');"
        "print([name for name in ('sklearn', 'polars', 'matplotlib', 'rich') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
