"""What the page lists and shows, against the filter's own answers."""

import numpy as np
import pytest

from mailmargin.spam import read_message
from mailmargin.spam.inbox.mail.local import LocalMail
from mailmargin.spam.inbox.views.record import learning_curve
from tests.spam.inbox.serving import MAIL, letter, text_of, write_mbox


def test_arrival_order_has_every_message_with_the_filters_verdict(serve):
    inbox = serve()
    for row, (raw, _) in zip(inbox.rows("arrival"), reversed(MAIL), strict=True):
        verdict = inbox.filter.classify(raw)
        assert (text_of(row["subject"]), row["label"]) == (read_message(raw).subject, verdict.label)
        assert row["margin"] == pytest.approx(verdict.margin, abs=1e-5)


def test_the_ranked_view_runs_from_ham_through_unsure_to_spam(serve):
    inbox = serve()
    inbox.filter.configure(ham_threshold=-0.9, spam_threshold=0.9)
    ranked, unsure = inbox.rows("ranked"), inbox.rows("unsure")
    assert [row["margin"] for row in ranked] == sorted(row["margin"] for row in ranked)
    assert unsure and unsure == [row for row in ranked if -0.9 <= row["margin"] < 0.9]
    page = inbox.get("list", view="ranked", label="unsure")
    assert page["sought"] == unsure[0]["id"] and unsure[0] in page["rows"]


def test_several_mailboxes_merge_by_time_and_a_future_date_gains_nothing(serve, tmp_path):
    def dated(subject, year, received=""):
        return letter(subject, headers=f"{received}Date: 1 Jan {year} 10:00:00 +0000\n")

    first = write_mbox(tmp_path / "a", [dated("old", 2001), dated("new", 2005), dated("future", 2999)])
    second = write_mbox(tmp_path / "b", [dated("forged", 2010, "Received: by mx; 1 Jan 2003 10:00:00 +0000\n")])
    assert serve(mail=[first, second]).subjects() == ["new", "forged", "old", "future"]


def test_search_ignores_case_accents_and_line_breaks(serve):
    inbox = serve(letter("Café Größe", "the quick\nbrown fox (100%)", "Zoë <zoe@example.org>"))
    for query in ("CAFE", "grösse zoe@example", '"quick brown"', "fox quick", "(100%)"):
        assert inbox.subjects(query=query) == ["Café Größe"]
    assert inbox.rows(query='"brown quick"') == inbox.rows(query=".*") == []


def test_curly_and_straight_quotes_match_each_other(serve):
    inbox = serve(letter("curly", "Zed’s “big” day"), letter("straight", "Zed's big day"), lessons=[])
    for query in ("zed's", "Zed’s"):
        assert inbox.subjects(query=query) == ["straight", "curly"]
    assert inbox.subjects(query="“zed’s big”") == ["straight"]


def test_search_shows_its_hit_and_counts_what_it_left_out(serve):
    inbox = serve(
        letter("middle", "Filler. " * 500 + "A Zébra." + " Filler." * 500), letter("long", "x " * 11_000 + "zebra")
    )
    page = inbox.get("list", view="arrival", query="zebra")
    (row,) = page["rows"]
    assert ["zebra", "hit"] in row["snippet"] and page["unsearched"]["long"] == 1
    assert ["Zébra", "hit"] in inbox.get(f"messages/{row['id']}", query="zebra")["content"]["text"]
    inbox.post("mark", rows=[row["id"]], label="ham")
    assert inbox.get("list", view="train", query="zebra")["unsearched"]["elsewhere"] == 1


@pytest.mark.parametrize("view", ["unsure", "ranked"])
def test_an_order_holds_still_while_marks_change_verdicts(serve, view):
    inbox = serve(lessons=MAIL[:14])
    inbox.filter.configure(ham_threshold=-0.5, spam_threshold=0.5)
    inbox.settled()
    order = inbox.get("list", view=view)["order"]
    before = [row["id"] for row in inbox.rows(view, order=order)]
    for row in inbox.rows("unsure")[:6]:
        inbox.post("mark", rows=[row["id"]], label="ham", view=view)
    held, fresh = ([row["id"] for row in inbox.rows(view, **query)] for query in ({"order": order}, {}))
    assert held[: len(before)] == before != fresh and set(fresh) <= set(held)
    assert inbox.get("list", view=view, order=order)["outdated"] and not inbox.get("list", view=view)["outdated"]


def test_unreadable_messages_are_listed_as_such(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(LocalMail, "pause_seconds", 60)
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
