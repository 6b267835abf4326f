"""What the page lists and shows, against the filter's own answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.spam import Contribution, Filter, Verdict, read_message
from mailmargin.spam.inbox.mail import LocalMail
from mailmargin.spam.inbox.message_view import highlight
from mailmargin.spam.inbox.record import learning_curve
from mailmargin.spam.verdicts.marking import mark
from tests.spam.inbox.serving import MAIL, letter, write_mbox


def test_arrival_order_has_every_message_with_the_filters_verdict(serve):
    inbox = serve()
    for row, (raw, _) in zip(inbox.rows("arrival"), reversed(MAIL), strict=True):
        verdict = inbox.filter.classify(raw)
        assert (row["subject"], row["label"]) == (read_message(raw).subject, verdict.label)
        assert row["margin"] == pytest.approx(verdict.margin, abs=1e-5)


def test_the_ranked_view_runs_from_ham_through_unsure_to_spam(serve):
    inbox = serve()
    inbox.filter.configure(ham_threshold=-0.9, spam_threshold=0.9)
    ranked, unsure = inbox.rows("ranked"), inbox.rows("unsure")
    assert [row["margin"] for row in ranked] == sorted(row["margin"] for row in ranked)
    assert unsure and unsure == [row for row in ranked if -0.9 <= row["margin"] < 0.9]
    page = inbox.get("list", view="ranked", label="unsure")
    assert page["rows"][page["place"]] == unsure[0]


def test_several_mailboxes_merge_by_time_and_a_future_date_gains_nothing(serve, tmp_path):
    def dated(subject, year, received=""):
        return letter(subject, headers=f"{received}Date: 1 Jan {year} 10:00:00 +0000\n")

    first = write_mbox(tmp_path / "a", [dated("old", 2001), dated("new", 2005), dated("future", 2999)])
    second = write_mbox(tmp_path / "b", [dated("forged", 2010, "Received: by mx; 1 Jan 2003 10:00:00 +0000\n")])
    assert [row["subject"] for row in serve(mail=[first, second]).rows()] == ["new", "forged", "old", "future"]


def test_search_ignores_case_accents_and_line_breaks(serve):
    inbox = serve(letter("Café Größe", "the quick\nbrown fox (100%)", "Zoë <zoe@example.org>"))
    for query in ("CAFE", "grösse zoe@example", '"quick brown"', "fox quick", "(100%)"):
        assert inbox.find(query)["subject"] == "Café Größe"
    assert inbox.rows(query='"brown quick"') == inbox.rows(query=".*") == []


def test_an_open_message_highlights_the_words_that_explain_it(serve):
    raw = mark(next(raw for raw, label in MAIL if label == "spam"), Verdict(-1, 0, "ham", "")) + b"marker"
    inbox = serve(raw)
    content = inbox.get(f"messages/{inbox.find('marker')['id']}")["content"]
    assert "".join(text for text, _ in content["text"]) == read_message(raw).text.strip()
    in_text = [found for found in inbox.filter.explain(raw).contributions if found.place == "text"]
    assert in_text[0].text.lower() in [text.lower() for text, weight in content["text"] if weight]
    assert content["delivered"] == "ham"


@given(st.text(), st.lists(st.tuples(st.text(max_size=4), st.floats(-1, 1))))
def test_highlighting_never_changes_the_text(text, words):
    text += " ".join(word for word, _ in words)
    pieces = highlight(text, [Contribution("text", *word) for word in words])
    assert "".join(piece for piece, _ in pieces) == text


def test_only_whole_words_are_highlighted():
    pieces = highlight("Free freedom 免费的", [Contribution("text", "free", 1), Contribution("text", "免费", -1)])
    assert [piece for piece in pieces if piece[1]] == [("Free", 1), ("免费", -1)]


def test_unreadable_messages_are_listed_as_such(serve, tmp_path):
    folder = tmp_path / "Maildir" / "cur"
    folder.mkdir(parents=True)
    for name, raw in {"good": letter("good"), "noise": np.random.default_rng(0).bytes(500), "gone": b"x"}.items():
        (folder / name).write_bytes(raw)
    mail = LocalMail([str(folder.parent)])
    (folder / "gone").unlink()
    inbox = serve(mail=mail)
    rows = [row for row in inbox.rows("ranked") if row["unreadable"]]
    assert sorted(row["label"] == "unreadable" for row in rows) == [False, True]
    assert all(inbox.get(f"messages/{row['id']}")["problem"] for row in rows)
    assert len(inbox.rows("train")) == 2


def test_the_record_agrees_with_the_status(serve):
    inbox = serve()
    record, prediction = inbox.get("record"), inbox.filter.status().prediction
    (in_use,) = [cost for cost in record["costs"] if cost["in_use"]]
    assert in_use["spam_missed"] == prediction.spam_missed._asdict()
    assert in_use["ham_misfiled"] == prediction.ham_misfiled._asdict()
    assert in_use["called_spam"] == sum(record["mail"]["spam"]) == record["summary"]["counts"]["spam"]
    assert sum(record["lessons"]["spam"]) == inbox.filter.record().truth.sum()


@pytest.mark.parametrize("lessons", [2, 39, 500, 10_000])
def test_the_learning_curve_counts_each_mistake_once(lessons):
    margins = np.random.default_rng(0).normal(0.5, 1, lessons)
    points = learning_curve(np.ones(lessons, bool), margins)
    stretches = np.diff([0, *(point["lessons"] for point in points)])
    assert stretches @ [point["error"]["value"] for point in points] == pytest.approx((margins <= 0).sum())


def test_a_lesson_from_another_process_shows(serve, home):
    inbox = serve(letter("zebra"))
    with Filter(home) as other:
        other.learn(letter("zebra"), "spam")
    assert inbox.find("zebra")["mark"] == "spam"
