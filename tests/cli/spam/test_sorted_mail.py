"""`train` on mail as programs store it: each message must end with the right label."""

import gzip
import json

import pytest

from mailmargin.spam import Filter
from mailmargin.spam.lessons import bulk
from tests.spam.mail import odd
from tests.spam.sources.test_mbox import mboxrd
from tests.spam.sources.test_paths import write

MAIL = [odd(number) for number in range(8)]


def box(*numbers):
    return mboxrd(MAIL[number] for number in numbers)


def marked(field, *values):
    return mboxrd(f"{field}: {value}\n".encode() + raw for value, raw in zip(values, MAIL, strict=False))


TAKEOUT = marked("X-Gmail-Labels", "Spam,Unread", "Inbox", "Archived,Opened", "Spam", "Trash", "Sent", "Drafts")


@pytest.fixture
def train(cli, tmp_path, monkeypatch):
    """Gives what the command said, and a letter for the label of each message in `MAIL`."""
    monkeypatch.chdir(tmp_path)

    def run(files, words):
        write(tmp_path, files)
        said = cli("spam", "train", *words.split()).output
        with Filter() as spam_filter:
            return said, "".join((spam_filter.taught(raw) or "-")[0] for raw in MAIL)

    return run


def test_thunderbirds_dead_copies_teach_nothing(train):
    files = {"Inbox": marked("X-Mozilla-Status", "0009", "0001", "0008"), "unwanted": box(0, 3)}
    said, labels = train(files, "--ham Inbox --spam unwanted")
    assert labels == "sh-s----"
    assert "2 messages marked as deleted or moved" in said


def test_a_compressed_maildir_with_a_trashed_copy(train):
    names = {"cur/1:2,ST": 0, "cur/2:2,S": 1, ".Junk/cur/3:2,": 0, ".Junk/cur/4:2,T": 1}
    files = {f"Maildir/{name}": gzip.compress(MAIL[number]) for name, number in names.items()}
    assert train(files, "--ham Maildir --spam Maildir/.Junk")[1] == "sh------"


@pytest.mark.parametrize("words", ["--ham All.mbox", "--ham All.mbox --spam All.mbox", "--ham All.mbox --spam picked"])
def test_a_takeout_file_is_sorted_by_its_labels(train, words):
    said, labels = train({"All.mbox": TAKEOUT, "picked": box(0, 3)}, words)
    assert labels == "shhs----"
    assert all(part in said for part in ("2 messages among the ham", "1 message in Trash", "sent message"))


def test_a_takeout_file_that_is_named_as_spam_gives_only_its_spam(train):
    said, labels = train({"All.mbox": TAKEOUT, "good": box(7)}, "--spam All.mbox --ham good")
    assert labels == "s--s---h"
    assert "5 messages that Gmail did not label Spam" in said


def test_an_exported_label_of_ones_own_can_be_named_as_spam(train):
    files = {"Pests.mbox": marked("X-Gmail-Labels", "Inbox,Pests", "Trash,Pests"), "good": box(7)}
    assert train(files, "--spam Pests.mbox --ham good")[1] == "ss-----h"


@pytest.mark.parametrize(("name", "words"), [("Junk", "--spam DIR/Junk"), ("Junk", ""), ("bad", "--spam DIR/bad")])
def test_a_folder_of_mboxes_holds_its_own_junk(train, name, words):
    files = {f"DIR/{name}": box(0, 1), "DIR/Inbox": box(1, 2), "DIR/Trash": box(3, 4), "DIR/Sent": box(5)}
    said, labels = train(files, f"--ham DIR {words}")
    assert labels == "ssh-----"
    assert "met under both labels" in said


@pytest.mark.parametrize("lessons_at_once", [1, 1000])
@pytest.mark.parametrize(
    ("spam", "labels", "as_spam", "as_ham"),
    [
        ("Junk", "shh-s---", 1, 0),
        ("M/.Spam/cur", "shh-----", 1, 0),
        ("bad", "hhh--s--", 0, 1),
        ("bad Junk", "shh-ss--", 1, 1),
    ],
)
def test_under_both_labels_junk_wins_and_other_spam_loses(
    train, monkeypatch, lessons_at_once, spam, labels, as_spam, as_ham
):
    monkeypatch.setattr(bulk, "_LESSONS_AT_ONCE", lessons_at_once)
    files = {"good": box(0, 1, 2), "Junk": box(0, 4), "bad": box(1, 5), "M/.Spam/cur/1": MAIL[0]}
    said, taught = train(files, "--ham good" + "".join(f" --spam {path}" for path in spam.split()))
    assert taught == labels
    assert (said.count("copy lies in Junk: 1 message"), said.count("Junk folder: 1 message")) == (as_spam, as_ham)


def test_learn_refuses_a_whole_takeout_but_takes_a_message_from_it(cli, tmp_path):
    write(tmp_path, {"All.mbox": TAKEOUT})
    assert "train --ham" in cli("spam", "learn", "--ham", tmp_path / "All.mbox", status=1).stderr
    assert "train --ham" in cli("spam", "learn", "--spam", stdin=TAKEOUT, status=1).stderr
    cli("spam", "learn", "--ham", f"{tmp_path}/All.mbox:1")
    cli("spam", "learn", "--spam", stdin=gzip.compress(MAIL[1]))
    with Filter() as spam_filter:
        assert [spam_filter.taught(raw) for raw in MAIL[:3]] == ["ham", "spam", None]


def test_evaluate_sorts_as_train_does(cli, tmp_path):
    labels = ["Spam", "Inbox"] * 10 + ["Trash"]
    write(
        tmp_path, {"All.mbox": mboxrd(f"X-Gmail-Labels: {label}\n".encode() + odd(n) for n, label in enumerate(labels))}
    )
    report = json.loads(cli("spam", "evaluate", "--ham", tmp_path / "All.mbox", "--format", "json").stdout)
    assert (report["spam"], report["ham"]) == (10, 10)
