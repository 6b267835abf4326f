"""Marks, accepted senders, thresholds, undo and training mode."""

from collections import Counter

import pytest

from mailmargin.spam import StoreError
from mailmargin.spam.inbox import review
from mailmargin.spam.verdicts.senders import Senders
from tests.spam.inbox.serving import MAIL, letter, write_mbox

SPAM = next(raw for raw, label in MAIL if label == "spam")
NEWSLETTERS = [letter(f"Walking club news {n}", "Agenda for the garden survey on Monday. " * 3) for n in range(6)]


def labels(inbox):
    return {row["id"]: row["label"] for row in inbox.rows()}


@pytest.mark.parametrize("answer_seconds", [1, 0])
def test_a_mark_reranks_and_counts_the_verdicts_that_changed(serve, monkeypatch, answer_seconds):
    """With no time to score before answering, the worker must reach the same result."""
    monkeypatch.setattr(review, "_ANSWER_SECONDS", answer_seconds)
    inbox = serve(*NEWSLETTERS)
    before, marked = labels(inbox), inbox.find('"club news 0"')["id"]
    inbox.post("mark", rows=[marked], label="spam")
    changed = inbox.settled()["change"]["changed"]
    expected = Counter(label for row, label in labels(inbox).items() if label != before[row] and row != marked)
    assert +Counter(changed) == expected and expected.total() >= 5
    for row, raw in zip(reversed(inbox.rows()), [*(raw for raw, _ in MAIL), *NEWSLETTERS], strict=True):
        assert row["margin"] == pytest.approx(inbox.filter.classify(raw).margin, abs=1e-5)


def test_undo_takes_back_each_mark_in_turn_and_the_mailbox_is_untouched(serve, tmp_path):
    inbox = serve(*NEWSLETTERS)
    stored, before = (tmp_path / "mbox").read_bytes(), labels(inbox)
    rows = [row["id"] for row in inbox.rows(query='"club news"')]
    inbox.post("mark", rows=rows, label="spam")
    inbox.post("mark", rows=rows[:2], label="ham")
    inbox.post("mark", rows=rows[:3], label=None)
    for expected in ({None: 3, "spam": 3}, {"ham": 2, "spam": 4}, {"spam": 6}):
        assert Counter(map(inbox.filter.taught, NEWSLETTERS)) == expected
        inbox.post("undo")
    assert labels(inbox) == before and not any(map(inbox.filter.taught, NEWSLETTERS))
    assert "nothing to undo" in inbox.post("undo", 400)["error"]
    assert "never alters" in inbox.post("move", 400, rows=rows)["error"]
    assert (tmp_path / "mbox").read_bytes() == stored


def test_copies_share_a_mark(serve):
    inbox = serve(letter("twin"), letter("twin"))
    inbox.post("mark", rows=[inbox.rows(query="twin")[0]["id"]], label="spam")
    assert [row["mark"] for row in inbox.rows(query="twin")] == ["spam", "spam"]


def test_accepting_a_sender_spares_their_mail_but_not_a_forgery(serve):
    body, checked = SPAM.decode().partition("\n\n")[2], "Authentication-Results: mx.example; dmarc={} header.from={}\n"
    inbox = serve(*(letter(result, body, headers=checked.format(result, "example.org")) for result in ("pass", "fail")))
    forged, real = (row["id"] for row in inbox.rows()[:2])
    inbox.post("accept", rows=[real])
    assert "the rule is off" in inbox.settled()["change"]["text"]
    inbox.post("undo")
    Senders(inbox.filter).trust(["mx.example"])
    inbox.post("accept", rows=[real])
    assert [(row["id"], row["label"]) for row in inbox.rows() if row["accepted"]] == [(real, "ham")]
    rules = [inbox.get(f"messages/{row}")["content"]["rule"] for row in (real, forged)]
    assert rules == ["accepted sender ann@example.org", None]
    inbox.post("undo")
    assert Senders(inbox.filter).accepted() == [] and not any(row["accepted"] for row in inbox.rows())


def test_a_threshold_can_be_chosen_and_taken_back(serve):
    inbox = serve()
    promised = next(cost for cost in inbox.get("record")["costs"] if cost["threshold"] == 1)
    inbox.post("threshold", spam=1)
    assert (inbox.filter.thresholds.spam, inbox.settled()["counts"]["spam"]) == (1, promised["called_spam"])
    inbox.post("undo")
    assert inbox.filter.settings.spam_threshold is None


def test_a_rewritten_mailbox_never_teaches_the_wrong_message(serve, tmp_path):
    path = write_mbox(tmp_path / "small", [letter("aaa"), letter("bbb")])
    inbox = serve(mail=[path], lessons=[])
    write_mbox(path, [letter("ccc"), letter("bbb")])
    rows = [inbox.find(subject)["id"] for subject in ("aaa", "bbb")]
    assert "has changed" in inbox.post("mark", 400, rows=rows[:1], label="spam")["error"]
    inbox.post("mark", rows=rows, label="spam")
    assert "left out 1 message" in inbox.settled()["change"]["text"]
    assert (inbox.filter.taught(letter("bbb")), inbox.filter.status().spam) == ("spam", 1)


def test_a_failing_store_is_reported_and_undo_can_be_tried_again(serve, monkeypatch):
    def refuse(raw):
        raise StoreError("The disk is full.")

    inbox = serve(letter("zebra"), lessons=[])
    inbox.post("mark", rows=[inbox.find("zebra")["id"]], label="spam")
    with monkeypatch.context() as patch:
        patch.setattr(inbox.filter, "forget", refuse)
        assert inbox.post("undo", 503) == {"error": "The disk is full."}
    inbox.post("undo")
    assert inbox.filter.status().spam == 0


def test_training_offers_the_least_sure_and_records_only_spot_checks(serve):
    inbox = serve(lessons=[])
    truth = {row["id"]: label for row, (_, label) in zip(inbox.rows(), reversed(MAIL), strict=True)}
    checks = 0
    for _ in range(16):
        row = inbox.get("list", view="train")["rows"][0]
        inbox.post("mark", rows=[row["id"]], label=truth[row["id"]], view="train")
        checks += row["spot_check"]
    queue = inbox.rows("train")
    doubts = [abs(row["margin"]) for row in queue if not row["spot_check"]]
    assert len(queue) == len(MAIL) - 16 and doubts == sorted(doubts)
    assert 0 < len(inbox.filter.record().truth) <= checks == 4
    assert sum((row["margin"] > 0) == (truth[row["id"]] == "spam") for row in queue) > 0.85 * len(queue)


def test_a_sorted_view_adds_only_misfiled_ham_to_the_record(serve):
    inbox = serve()
    ranked, recorded = inbox.rows("ranked"), len(inbox.filter.record().truth)
    inbox.post("mark", rows=[ranked[0]["id"], ranked[-1]["id"]], label="ham", view="ranked")
    assert inbox.filter.record().margins[recorded:] == pytest.approx([ranked[-1]["margin"]], abs=1e-5)


@pytest.mark.parametrize("sender", ["*@example.org", "example.org", "a@example.org, b@example.org"])
def test_only_one_whole_address_can_be_accepted(serve, sender):
    inbox = serve(letter("zebra", sender=sender), lessons=[])
    inbox.post("accept", 400, rows=[inbox.find("zebra")["id"]])
    assert Senders(inbox.filter).accepted() == []
