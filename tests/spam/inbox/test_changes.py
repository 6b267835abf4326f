"""Marks, senders, thresholds, undo and training mode."""

from collections import Counter

import numpy as np
import pytest

from mailmargin.spam import Filter, StoreError
from mailmargin.spam.synthetic import synthetic_mail
from mailmargin.spam.verdicts.senders import Senders
from tests.spam.inbox.serving import LESSONS, MAIL, letter, text_of, until, write_maildir

SPAM = next(raw for raw, label in MAIL if label == "spam")
NEWSLETTERS = [letter(f"Walking club news {n}", "Agenda for the garden survey on Monday. " * 3) for n in range(6)]


def labels(inbox):
    return {row["id"]: row["label"] for row in inbox.rows()}


def test_a_mark_reranks_and_shows_the_verdicts_that_changed(serve):
    inbox = serve(*NEWSLETTERS)
    before, marked = labels(inbox), inbox.find('"club news 0"')["id"]
    outcome = inbox.post("mark", rows=[marked], label="spam")
    assert outcome["text"] == "Marked “Walking club news 0” as spam."
    changed = {row: (before[row], now) for row, now in labels(inbox).items() if now != before[row] and row != marked}
    shifts = inbox.settled(round=outcome["round"])["shifts"]
    assert {(was, now): count for was, now, count in shifts} == Counter(changed.values()) and len(changed) >= 5
    for row, raw in zip(reversed(inbox.rows()), [*(raw for raw, _ in MAIL), *NEWSLETTERS], strict=True):
        assert row["margin"] == pytest.approx(inbox.filter.classify(raw).margin, abs=1e-5)
    inbox.post("list-senders", entry="nobody.example", **{"as": "blocked"})  # A later change hides none of them.
    assert {row["id"]: (row["was"], row["label"]) for row in inbox.rows("changed")} == changed


def test_undo_takes_back_each_mark_in_turn_and_the_mailbox_is_untouched(serve, tmp_path):
    inbox = serve(*NEWSLETTERS)
    stored, before = (tmp_path / "mbox").read_bytes(), labels(inbox)
    rows = [row["id"] for row in inbox.rows(query='"club news"')]
    outcomes = [
        inbox.post("mark", rows=rows[:count], label=label) for count, label in [(6, "spam"), (2, "ham"), (3, None)]
    ]
    for outcome, expected in zip(
        outcomes[::-1], [{None: 3, "spam": 3}, {"ham": 2, "spam": 4}, {"spam": 6}], strict=True
    ):
        assert Counter(map(inbox.filter.taught, NEWSLETTERS)) == expected
        assert inbox.undo(outcome)["text"].lower() == f"undone: {outcome['text'].lower()}"
    assert labels(inbox) == before and not any(map(inbox.filter.taught, NEWSLETTERS))
    assert "undone already" in inbox.undo(outcomes[0])["text"]
    assert "never alters" in inbox.post("move", 400, rows=rows, to="junk")["error"]
    assert (tmp_path / "mbox").read_bytes() == stored


@pytest.mark.parametrize("label", ["flipped", None])
def test_undo_restores_the_thresholds_and_the_record(serve, label):
    raw, truth = LESSONS[-1]
    inbox = serve(raw)
    thresholds, record = inbox.filter.thresholds, inbox.filter.record()
    label = label and {"spam": "ham", "ham": "spam"}[truth]
    inbox.undo(inbox.post("mark", rows=[inbox.rows()[0]["id"]], label=label))
    assert (inbox.filter.thresholds, inbox.rows()[0]["mark"]) == (thresholds, truth)
    assert np.array_equal(inbox.filter.record(), record)


def test_undo_leaves_alone_what_others_have_done(serve, home):
    inbox = serve(letter("zebra"), letter("yak"))
    zebra, yak = (inbox.post("mark", rows=[inbox.find(name)["id"]], label="spam") for name in ("zebra", "yak"))
    threshold = inbox.post("thresholds", spam=1)
    with Filter(home) as other:
        other.learn(letter("yak"), "ham")
        other.configure(spam_threshold=0.5)
    assert inbox.undo(zebra)["text"] == "Undone: marked “zebra” as spam."
    assert all(inbox.undo(outcome)["text"].startswith("Not undone") for outcome in (yak, threshold))
    assert [inbox.filter.taught(letter(name)) for name in ("zebra", "yak")] == [None, "ham"]
    assert inbox.filter.thresholds.spam == 0.5


def test_only_what_happened_is_reported(serve):
    inbox = serve(letter("zebra"), letter("yak", "Hay."), lessons=[])
    zebra, yak = (inbox.find(name)["id"] for name in ("zebra", "yak"))
    nothing = inbox.post("mark", rows=[zebra], label=None)
    assert (nothing["text"], nothing["number"]) == ("Nothing changed (“zebra”: not marked).", None)
    inbox.post("mark", rows=[zebra], label="spam")
    assert (
        inbox.post("mark", rows=[zebra, yak], label=None)["text"] == "Forgot the mark on “zebra”. 1 more: not marked."
    )
    inbox = serve(SPAM)
    marks = [inbox.post("mark", rows=[inbox.rows()[0]["id"]], label="spam")["text"] for _ in range(2)]
    assert marks[0].startswith("Marked") and marks[1].endswith("already marked as spam).")


def test_a_lesson_that_another_process_gives_during_a_mark_shows(serve, home, monkeypatch):
    inbox = serve(letter("zebra"), letter("yak"))
    relabel = inbox.filter.relabel

    def relabel_and_be_overtaken(*arguments, **options):
        receipt = relabel(*arguments, **options)
        with Filter(home) as other:
            other.learn(letter("yak"), "spam")
            Senders(other).block(["ann@example.org"])
        return receipt

    monkeypatch.setattr(inbox.filter, "relabel", relabel_and_be_overtaken)
    inbox.post("mark", rows=[inbox.find("zebra")["id"]], label="ham")
    assert (inbox.find("yak")["mark"], inbox.find("yak")["ruling"]) == ("spam", "spam")


def test_copies_share_a_mark(serve):
    inbox = serve(letter("twin"), letter("twin"))
    inbox.post("mark", rows=[inbox.rows(query="twin")[0]["id"]], label="spam")
    assert [row["mark"] for row in inbox.rows(query="twin")] == ["spam", "spam"]


def test_accepting_a_sender_spares_their_mail_but_not_a_forgery(serve):
    body, checked = SPAM.decode().partition("\n\n")[2], "Authentication-Results: mx.example; dmarc={} header.from={}\n"
    inbox = serve(*(letter(result, body, headers=checked.format(result, "example.org")) for result in ("pass", "fail")))
    forged, real = (row["id"] for row in inbox.rows()[:2])
    accepted = inbox.post("list-senders", rows=[real], **{"as": "accepted"})
    assert not inbox.get("senders")["is_on"]
    inbox.post("trust", server="mx.example", trusted=True)
    assert [(row["id"], row["label"]) for row in inbox.rows() if row["ruling"]] == [(real, "ham")]
    assert [inbox.get(f"messages/{row}")["content"]["accepted_in_vain"] for row in (real, forged)] == [False, True]
    blocked = inbox.post("list-senders", entry="Ann <ANN@example.org>", **{"as": "blocked"})
    assert [row["label"] for row in inbox.rows() if row["ruling"]] == ["spam", "spam"]
    inbox.undo(blocked)
    assert (Senders(inbox.filter).accepted(), Senders(inbox.filter).blocked()) == (["ann@example.org"], [])
    inbox.undo(accepted)
    assert Senders(inbox.filter).accepted() == [] and not any(row["ruling"] for row in inbox.rows())


@pytest.mark.parametrize("sender", ["*@example.org", "example.org", "a@example.org, b@example.org"])
def test_only_one_whole_address_can_be_accepted(serve, sender):
    inbox = serve(letter("zebra", sender=sender), lessons=[])
    inbox.post("list-senders", 400, rows=[inbox.find("zebra")["id"]], **{"as": "accepted"})
    assert Senders(inbox.filter).accepted() == []


def test_a_threshold_can_be_chosen_and_taken_back(serve):
    inbox = serve()
    promised = next(cost for cost in inbox.get("record")["costs"] if cost["threshold"] == 1)
    outcome = inbox.post("thresholds", spam=1)
    assert (inbox.filter.thresholds.spam, inbox.settled()["counts"]["spam"]) == (1, promised["called_spam"])
    inbox.undo(outcome)
    assert inbox.filter.settings.spam_threshold is None


def test_a_failing_store_is_reported_and_undo_can_be_tried_again(serve, monkeypatch):
    def refuse(*receipts):
        raise StoreError("The disk is full.")

    inbox = serve(letter("zebra"), lessons=[])
    outcome = inbox.post("mark", rows=[inbox.find("zebra")["id"]], label="spam")
    with monkeypatch.context() as patch:
        patch.setattr(inbox.filter, "undo", refuse)
        assert inbox.undo(outcome, 503) == {"error": "The disk is full."}
    inbox.undo(outcome)
    assert inbox.filter.status().spam == 0


def train(inbox, truth, marks):
    """Mark the top of Train so many times. Returns how many of them were spot checks."""
    checks = 0
    for _ in range(marks):
        row = inbox.get("list", view="train")["rows"][0]
        inbox.post("mark", rows=[row["id"]], label=truth[row["id"]], view="train")
        checks += row["spot_check"]
    return checks


def truth_of(inbox, mail):
    return {row["id"]: label for row, (_, label) in zip(inbox.rows(), reversed(mail), strict=True)}


def test_training_offers_the_least_sure_and_records_only_spot_checks(serve):
    inbox = serve(lessons=[])
    truth = truth_of(inbox, MAIL)
    checks = train(inbox, truth, 16)
    queue = inbox.rows("train")
    doubts = [abs(row["margin"]) for row in queue if not row["spot_check"]]
    assert len(queue) == len(MAIL) - 16 and doubts == sorted(doubts)
    assert 0 < len(inbox.filter.record().truth) <= checks == 4
    assert sum((row["margin"] > 0) == (truth[row["id"]] == "spam") for row in queue) > 0.85 * len(queue)


def test_training_says_early_that_spam_is_lacking_and_can_add_the_junk_folder(serve, tmp_path):
    mail = synthetic_mail(700, seed=3)
    spam, ham = ([message for message in mail if message[1] == label] for label in ("spam", "ham"))
    kept = spam[:12] + ham[:288]
    write_maildir(tmp_path / "Maildir", [raw for raw, _ in kept])
    write_maildir(tmp_path / "Maildir" / ".Junk", [raw for raw, _ in spam[12:]])
    inbox = serve(mail=[tmp_path / "Maildir"], lessons=[])
    assert inbox.settled()["meter"]["junk_folder"] == ".Junk"
    train(inbox, truth_of(inbox, kept), 25)
    assert inbox.settled()["meter"]["shortage"]["of"] == "spam"
    inbox.post("add-junk")
    until(lambda: sum(row["in_junk"] for row in inbox.rows()) == len(spam) - 12)
    assert inbox.settled()["meter"]["shortage"] is None


def test_marking_the_top_of_a_sorted_view_does_not_flatter_the_record(serve):
    inbox = serve()
    recorded = len(inbox.filter.record().truth)
    surest = inbox.rows("ranked")[:20]
    assert all(text_of(row["subject"]) and row["label"] == "ham" for row in surest)
    inbox.post("mark", rows=[row["id"] for row in surest], label="ham", view="ranked")
    assert len(inbox.filter.record().truth) == recorded


def test_a_block_outranks_what_a_folder_taught_but_not_a_mark(serve):
    inbox = serve(*NEWSLETTERS[:2])
    inbox.filter.infer([(NEWSLETTERS[0], "ham")])
    inbox.filter.learn(NEWSLETTERS[1], "ham")
    until(lambda: inbox.find('"club news 0"')["inferred"] and inbox.find('"club news 1"')["mark"])
    inbox.post("list-senders", rows=[inbox.find('"club news 0"')["id"]], **{"as": "blocked"})
    inbox.settled()
    rows = [inbox.find(f'"club news {number}"') for number in (0, 1)]
    assert [(row["label"], row["mark"]) for row in rows] == [("spam", None), ("ham", "ham")]


def test_an_undone_mark_is_not_counted_as_a_drag(serve, cli):
    inbox = serve(*NEWSLETTERS[:1])
    outcome = inbox.post("mark", rows=[inbox.find('"club news 0"')["id"]], label="spam")
    assert '"drags": 1' in cli("spam", "stats", "--format", "json").output
    inbox.undo(outcome)
    assert '"drags": 1' not in cli("spam", "stats", "--format", "json").output
