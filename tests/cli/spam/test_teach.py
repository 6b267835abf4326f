import json

import pytest

from mailmargin.spam.sources import scan


def status(cli, *options):
    return json.loads(cli("spam", "status", "--format", "json", *options).stdout)


def verdict(cli, raw):
    return json.loads(cli("spam", "explain", "--format", "json", stdin=raw).stdout)


def test_training_adds_to_what_is_known_and_only_reads_the_mail(cli, folders):
    before = folders.spam.read_bytes(), folders.spam.stat().st_mtime_ns
    assert "Not ready" in cli("spam", "status").output
    assert "Learnt 600 new messages" in cli("spam", "train", "--spam", folders.spam, "--ham", folders.ham).output
    said = cli("spam", "train", "--ham", folders.ham, "--ham", folders.later / str(folders.labels.index("ham"))).output
    assert "Learnt 1 new message;" in said
    state = status(cli)
    assert state["spam"] + state["ham"] == 601 and state["last_lesson"]
    assert "95% interval" in cli("spam", "status").output
    assert (folders.spam.read_bytes(), folders.spam.stat().st_mtime_ns) == before


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["train"], "--spam PATH"),
        (["train", "--spam", "spam"], "Add --ham PATH"),
        (["train", "--spam", "spam", "--ham", "./spam"], "both spam and ham"),
        (["train", "--spam", "spam", "--ham", "gone"], "gone does not exist"),
        (["learn", "spam"], "one of --spam"),
        (["learn", "--spam"], "no message on standard input"),
        (["explain", "spam"], "MBOX:3"),
        (["settings", "--keep-days", "soon"], "a whole number"),
        (["settings", "--spam-threshold", "nan"], "a margin"),
        (["senders", "allow", "ann"], "not an address"),
        (["senders", "remove", "ann@example.org"], "not on the list"),
    ],
)
def test_a_mistake_gets_one_line_and_teaches_nothing(cli, folders, monkeypatch, words, remedy):
    monkeypatch.chdir(folders.spam.parent)
    is_usage = len(words) == 1 or words[0] == "settings" or words == ["learn", "spam"]
    said = cli("spam", *words, status=2 if is_usage else 1).stderr
    assert remedy in said and said.count("\n") == 1
    assert status(cli)["spam"] == 0


def test_a_correction_takes_effect_can_be_repeated_and_can_be_undone(cli, trained):
    raw = trained.new_spam
    assert verdict(cli, raw)["verdict"] == "spam"
    assert "Learnt 1 message as ham" in cli("spam", "learn", "--ham", stdin=raw).output
    assert verdict(cli, raw)["verdict"] == "ham"
    delivered = b"From a@example.org Mon Jan  5 10:00:00 2026\n" + raw.replace(b"\n", b"\r\n")
    assert "1 known already" in cli("spam", "learn", "--ham", stdin=delivered).output
    assert "Forgot 1 message" in cli("spam", "learn", "--forget", stdin=raw).output
    assert verdict(cli, raw)["verdict"] == "spam"


def test_a_piped_mbox_is_many_lessons_for_the_named_user_alone(cli, folders):
    cli("spam", "learn", "--spam", "--user", "ann", stdin=folders.spam.read_bytes())
    assert status(cli, "--user", "ann")["spam"] == len(list(scan([folders.spam])))
    assert status(cli)["spam"] == 0


def test_an_explanation_adds_up(cli, trained):
    explained = verdict(cli, trained.new_spam)
    weights = [part["weight"] for part in explained["contributions"]]
    assert explained["base"] + sum(weights) == pytest.approx(explained["margin"], abs=1e-4)
    assert explained["sentence"].startswith("This looks like spam, mainly because of ")
    rows = cli("spam", "explain", f"{trained.spam}:3", "--top", 5).output.split("\n\n")[-1].splitlines()[2:]
    *parts, total = (float(row.split()[-1]) for row in rows)
    assert sum(parts) == pytest.approx(total, abs=0.005)


def test_training_proposes_a_server_and_status_says_why_the_rule_is_off(cli, trained, tmp_path):
    checked = b"Authentication-Results: mx.home.example; dmarc=pass\n"
    (tmp_path / "ham.eml").write_bytes(checked + trained.new_ham)
    (tmp_path / "sent.eml").write_bytes(b"Message-ID: <mine@home.example>\n\nHello\n")
    (tmp_path / "contacts.vcf").write_text("BEGIN:VCARD\nEMAIL:ann@friend.example\nEND:VCARD\n")
    from_ann = checked + b"From: ann@friend.example\n\n" + trained.new_spam.split(b"\n\n", 1)[1]
    command = "mailmargin spam senders trust mx.home.example"

    assert command in cli("spam", "train", "--ham", tmp_path / "ham.eml", "--sent", tmp_path / "sent.eml").output
    assert verdict(cli, b"In-Reply-To: <mine@home.example>\n" + trained.new_spam)["reason"] == "reply to your own mail"
    assert "The rule is off" in cli("spam", "senders", "allow", tmp_path / "contacts.vcf").stderr
    assert command in cli("spam", "status").output
    assert "accepted" not in verdict(cli, from_ann)["reason"]

    cli(*command.split()[1:])
    assert status(cli)["accepted_senders_off"] is None
    assert verdict(cli, from_ann)["reason"] == "accepted sender ann@friend.example"
    (tmp_path / "ann.eml").write_bytes(from_ann)
    assert "[accepted sender ann@friend.example]" in cli("spam", "rank", tmp_path / "ann.eml").output
    assert status(cli, "--user", "bob")["accepted_senders_off"] is None
    assert "still makes this ham" in cli("spam", "learn", "--spam", stdin=from_ann).stderr
    assert cli("spam", "senders", "list").stdout == "ann@friend.example\n"
    cli("spam", "senders", "remove", "Ann@Friend.example")
    assert "accepted" not in verdict(cli, from_ann)["reason"]


def test_thresholds_and_retention_can_be_set_and_unset(cli, trained):
    cli("spam", "settings", "--spam-threshold", "50")
    assert verdict(cli, trained.new_spam)["verdict"] == "unsure"
    cli("spam", "settings", "--spam-threshold", "auto")
    assert verdict(cli, trained.new_spam)["verdict"] == "spam"
    cli("spam", "settings", "--keep-lessons", "100")
    assert status(cli)["spam"] + status(cli)["ham"] == 100


def test_a_filter_can_be_exported_imported_and_rebuilt(cli, trained, tmp_path):
    other = ["--home", tmp_path / "other"]
    cli("spam", "senders", "allow", "example.org")
    assert "600 lessons" in cli("spam", "export", tmp_path / "lessons").output
    assert "600 new messages" in cli("spam", "import", tmp_path / "lessons", *other).output
    assert "Rebuilt" in cli("spam", "rebuild", *other).output
    assert cli("spam", "senders", "list", *other).stdout == "example.org\n"
    assert "X-Spam-Flag: YES" in cli("spam", "filter", *other, stdin=trained.new_spam).output
