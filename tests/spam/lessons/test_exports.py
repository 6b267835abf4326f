import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest

from mailmargin.spam import Filter, Training
from mailmargin.spam.verdicts.senders import Senders
from mailmargin.support.errors import InputError
from tests.spam.mail import TAUGHT, margins, message, odd, trained

RELEASED = Path(__file__).parent / "lessons-v1.jsonl.gz"


def test_an_export_carries_everything(tmp_path):
    original, copy, path = trained(), Filter.in_memory(), tmp_path / "lessons.gz"
    original.train([(message(headers="X-Mailer: café\n").replace("é".encode(), b"\xe9"), "ham")])
    original.configure(spam_threshold=0.7)
    original.facts.write("senders", {"zoë@example.org": ""})
    assert original.export_lessons(path) == 301
    assert path.stat().st_mode & 0o077 == 0
    assert copy.import_lessons(path) == Training(added=301)
    assert copy.import_lessons(path) == Training(known=301)
    assert (copy.settings, copy.facts.read("senders")) == (original.settings, {"zoë@example.org": ""})
    assert copy.taught_labels() == original.taught_labels()
    assert copy.status().last_lesson == original.status().last_lesson
    np.testing.assert_allclose(margins(copy), margins(original), atol=0.1)


def test_an_export_of_version_1_gives_each_user_their_own():
    spam_filter = Filter.in_memory()
    assert spam_filter.import_lessons(RELEASED).added == 61
    assert (spam_filter.taught(odd(1)), spam_filter.for_user("ann").taught(odd(1))) == (None, "spam")
    assert spam_filter.classify(message("Claim your free prize now")).margin > 0
    with pytest.raises(InputError, match="without naming a user"):
        spam_filter.for_user("bob").import_lessons(RELEASED)


def test_an_export_that_was_unpacked_and_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "plain").write_bytes(
        b"\xef\xbb\xbf" + gzip.decompress(RELEASED.read_bytes()).replace(b"\n", b"\r\n\r\n")
    )
    assert Filter.in_memory().import_lessons(tmp_path / "plain").added == 61


def test_an_export_cannot_replace_the_store(home):
    with trained(Filter()) as spam_filter, pytest.raises(InputError):
        spam_filter.export_lessons(home / "lessons.sqlite")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"From someone", "not a file of Mailmargin lessons"),
        (json.dumps({"format": "mailmargin-lessons", "version": 3}).encode(), "Upgrade"),
        (lambda whole: whole[:-20], "damaged"),
        (lambda whole: gzip.decompress(whole) + b"[" * 100_000, "damaged at line 6"),
    ],
)
def test_a_bad_file_is_refused_whole(tmp_path, content, complaint):
    (tmp_path / "bad").write_bytes(content(RELEASED.read_bytes()) if callable(content) else content)
    spam_filter = Filter.in_memory()
    with pytest.raises(InputError, match=complaint):
        spam_filter.import_lessons(tmp_path / "bad")
    assert spam_filter.taught_labels() == {}


def test_mutated_rows_are_taken_or_left_out(tmp_path, caplog):
    heading, user, lesson = map(json.loads, gzip.decompress(RELEASED.read_bytes()).splitlines()[:3])
    fact, draw, refused = {"kind": "settings", "name": "keep_days", "value": "9"}, random.Random(0), 0
    for _ in range(150):
        rows = [heading, dict(user), dict(lesson), dict(fact)]
        row = draw.choice(rows[1:])
        row[draw.choice(list(row))] = draw.choice(
            [None, -1, 1e400, 10**400, "", "\0", "\ud800", "[", [], {}, "x" * 60_000]
        )
        (tmp_path / "bad").write_text("\n".join(map(json.dumps, rows)))
        with Filter.in_memory() as spam_filter:
            try:
                spam_filter.import_lessons(tmp_path / "bad")
            except InputError:
                refused += 1
            assert np.isfinite(spam_filter.classify(odd(1)).margin)
    assert refused + caplog.text.count("damaged") > 100


def test_an_import_only_adds(tmp_path, caplog):
    other = trained(lessons=[(odd(1), "ham"), (odd(2), "ham"), *TAUGHT[:10]])
    other.configure(keep_lessons=20, spam_threshold=0.1)
    other.export_lessons(tmp_path / "other.gz")
    own = trained(lessons=[*TAUGHT, (odd(1), "spam")])
    settings = own.configure(ham_threshold=0.3)
    labels = own.taught_labels()

    assert own.import_lessons(tmp_path / "other.gz") == Training(added=1, known=11)

    assert own.taught_labels().items() > labels.items()
    assert own.settings == settings
    assert "keeps its own" in caplog.text


def test_an_import_that_would_push_out_the_importers_lessons_is_refused(tmp_path):
    trained(lessons=[(odd(number), "spam") for number in range(20)]).export_lessons(tmp_path / "other.gz")
    own = trained()
    own.configure(keep_lessons=310)
    labels = own.taught_labels()
    with pytest.raises(InputError, match="keeps 310"):
        own.import_lessons(tmp_path / "other.gz")
    assert own.taught_labels() == labels


def test_an_imported_site_limit_does_not_reach_the_users_who_are_there(tmp_path):
    other = trained(lessons=TAUGHT[:10])
    other.configure(keep_lessons=10)
    other.export_lessons(tmp_path / "other.gz")
    site = Filter.in_memory()
    ann = trained(site.for_user("ann"))
    site.import_lessons(tmp_path / "other.gz")
    ann.learn(odd(1), "spam")
    assert len(ann.taught_labels()) == 301


def test_thresholds_that_an_old_import_crossed_can_be_set_again():
    spam_filter = trained()
    spam_filter.facts.write("settings", {"ham_threshold": "0.5", "spam_threshold": "0.1", "keep_days": "9"})
    assert spam_filter.settings[:3] == (None, None, 9)
    spam_filter.configure(spam_threshold=0.3)
    assert spam_filter.settings[:3] == (None, 0.3, 9)


def test_a_plain_export_names_the_users_that_it_left_out(tmp_path, caplog):
    site = trained()
    site.for_user("ann").learn(odd(1), "spam")
    site.export_lessons(tmp_path / "all.gz", all_users=True)
    assert not caplog.text
    site.export_lessons(tmp_path / "main.gz")
    assert "Left out 1 user (ann)" in caplog.text


def test_an_import_accepts_no_sender_whom_the_importer_blocks(tmp_path):
    theirs, mine = Filter.in_memory(), Filter.in_memory()
    Senders(theirs).allow(["pest@example.org", "desk@example.org"])
    Senders(mine).block(["pest@example.org"])
    theirs.export_lessons(tmp_path / "lessons.gz")
    mine.import_lessons(tmp_path / "lessons.gz")
    assert (Senders(mine).accepted(), Senders(mine).blocked()) == (["desk@example.org"], ["pest@example.org"])
