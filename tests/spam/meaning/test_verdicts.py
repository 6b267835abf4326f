"""One verdict with meaning on, whichever way it is asked for, and the plain one when the model is in trouble."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.svm import SVC

from benchmarks.harness import MAILMARGIN
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter, read_message
from mailmargin.spam.meaning.encoder import GRAPH_FILE, TOKENIZER_FILE, encoder_in
from mailmargin.spam.meaning.view import CLOSE_CALL
from mailmargin.spam.synthetic import as_mbox
from mailmargin.spam.verdicts.judged import Judged
from tests.spam.mail import UNSEEN, is_spam, message, real, trained
from tests.spam.meaning.mail import LESSONS, PITCH, REWORDED, REWORDED_PITCH, margins, rounded, verdicts


def test_reworded_mail_moves_towards_its_label(spam_filter):
    plain, joint, truth = margins(trained(lessons=LESSONS)), margins(spam_filter), is_spam(REWORDED)
    assert joint[truth].mean() - joint[~truth].mean() > plain[truth].mean() - plain[~truth].mean() + 0.1
    assert auc(truth, joint) == 1


def test_real_mail_is_ranked_better(spam_filter, home):
    lessons, later = real("enron2", 0, 150), real("enron2", 2400, 2700)
    both = Filter.in_memory(home)
    both.meaning.use(spam_filter.meaning.choice)
    errors = [1 - auc(is_spam(later), margins(trained(each, lessons), later)) for each in (None, both)]
    assert errors[1] < errors[0] / 1.5


def test_the_second_svm_is_the_one_that_libsvm_finds(spam_filter, home):
    encoder, view = encoder_in(spam_filter.meaning.choice.folder(home)), spam_filter.judge().own.second_view
    taught, new = ([encoder.vector(read_message(raw).excerpt) for raw, _ in mail] for mail in (LESSONS, REWORDED))
    peer = SVC(C=2, gamma=view.gamma).fit(np.array(taught, float), is_spam(LESSONS))
    np.testing.assert_allclose(view.margins(np.array(new)), peer.decision_function(np.array(new, float)), atol=0.02)


def test_clear_mail_keeps_its_plain_margin_and_loads_no_model(spam_filter, home):
    plain = trained(lessons=LESSONS)
    clear = next(raw for raw, _ in UNSEEN if abs(plain.classify(raw).margin) > CLOSE_CALL)
    code = "import sys; from mailmargin.spam import Filter; print(Filter().classify(sys.stdin.buffer.read()).margin)"
    code += "; print('onnxruntime' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], input=clear, capture_output=True, check=True).stdout.split()
    assert (float(printed[0]), printed[1]) == (pytest.approx(plain.classify(clear).margin), b"False")


def test_every_interface_gives_one_verdict(spam_filter, cli, tmp_path):
    expected, raws = verdicts(spam_filter), [raw for raw, _ in REWORDED]
    assert [rounded(scored.verdict) for scored in spam_filter.classify_many(raws)] == expected
    assert [rounded(spam_filter.explain(raw).verdict) for raw in raws] == expected
    assert verdicts(spam_filter.copy_in_memory()) == expected
    rescored = spam_filter.margins([read_message(raw).excerpt for raw in raws])
    assert [rounded(spam_filter.verdict(margin)) for margin in rescored] == expected
    (tmp_path / "new.mbox").write_bytes(as_mbox(REWORDED))
    ranked = map(json.loads, cli("spam", "rank", tmp_path / "new.mbox", "--format", "jsonl").stdout.splitlines())
    assert sorted(row["margin"] for row in ranked) == pytest.approx(sorted(margins(spam_filter)), abs=1e-4)
    marked = subprocess.run([*MAILMARGIN, "spam", "filter"], input=raws[0], capture_output=True, check=True)
    assert f"margin={expected[0].margin:.3f} ".encode() in marked.stdout
    assert not marked.stderr


def test_forked_workers_give_the_same_verdicts(spam_filter):
    raws = [raw for raw, _ in REWORDED]
    scored = list(spam_filter.classify_many([UNSEEN[0][0]] * 300 + raws, n_jobs=2))
    assert [rounded(each.verdict) for each in scored[300:]] == verdicts(spam_filter)


@pytest.mark.parametrize("user", [None, "ann"])
def test_an_explanation_adds_up_and_names_only_its_owners_lessons(spam_filter, cli, user):
    spam_filter.for_user("bob").learn(REWORDED_PITCH, "ham")
    owner = spam_filter if user is None else spam_filter.for_user(user)
    owner.learn(PITCH, "spam")
    _, base, contributions = owner.explain(REWORDED_PITCH)
    assert abs(base) < 1e-4
    assert [found.weight for found in contributions if found.place == "meaning"]
    words = ["spam", "explain", *(["--user", user] if user else [])]
    resembles = json.loads(cli(*words, "--format", "json", stdin=REWORDED_PITCH).stdout)["resembles"]
    assert (resembles[0]["subject"], resembles[0]["label"]) == ("Baldness cured", "spam")
    assert len(resembles) == (1 if user else 3)
    assert "Baldness cured" in cli(*words, stdin=REWORDED_PITCH).stdout
    assert spam_filter.for_user("nobody").meaning.resembles(REWORDED_PITCH) == []


def test_junk_names_its_meaning_as_a_cause(spam_filter):
    spam_filter.configure(ham_threshold=0, spam_threshold=0)
    judged = [Judged.of(spam_filter.judge(), raw, deliver=False, own_headers=False) for raw, _ in REWORDED[:4]]
    assert any("its meaning" in each.why() for each in judged)


def test_thresholds_and_predictions_come_from_the_joint_record(spam_filter):
    plain = trained(lessons=LESSONS)
    record, plain_record = spam_filter.record(), plain.record()
    is_close = np.abs(plain_record.margins) < CLOSE_CALL
    assert (record.margins == plain_record.margins)[~is_close].all()
    assert (record.margins != plain_record.margins)[is_close].mean() > 0.8
    assert spam_filter.judge().calibration != plain.judge().calibration
    assert spam_filter.status().thresholds == spam_filter.thresholds


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def flip_a_byte_unnoticed(path):
    shutil.copy2(path, path.with_suffix(".old"))
    flip_a_byte(path)
    shutil.copystat(path.with_suffix(".old"), path)


@pytest.mark.parametrize(
    ("harm", "word"),
    [
        (shutil.rmtree, "missing"),
        (lambda folder: (folder / GRAPH_FILE).write_bytes(b""), "damaged"),
        (lambda folder: flip_a_byte(folder / TOKENIZER_FILE), "damaged"),
        (lambda folder: flip_a_byte_unnoticed(folder / GRAPH_FILE), "damaged"),
        (lambda folder: (folder / "contents.json").write_text("[]"), "damaged"),
    ],
)
def test_a_model_in_trouble_gives_the_plain_verdict_and_says_so(spam_filter, home, cli, harm, word):
    harm(spam_filter.meaning.choice.folder(home))
    plain = trained(lessons=LESSONS)
    for found, expected in zip(verdicts(spam_filter), verdicts(plain), strict=True):
        assert found == expected._replace(reason=f"{expected.reason}; meaning not read: the sentence model is {word}")
    assert spam_filter.thresholds == plain.thresholds
    assert word in cli("spam", "status").stdout


def test_lessons_from_a_time_of_trouble_count_once_it_is_mended(spam_filter, home, cli):
    shutil.rmtree(spam_filter.meaning.choice.folder(home))
    assert spam_filter.learn(PITCH, "spam")
    assert spam_filter.meaning.status().unread == 1
    assert "missing" in cli("spam", "evaluate", "index", status=1).output
    cli("spam", "meaning", "on")
    assert spam_filter.meaning.status()[2:] == (0, "")
    assert spam_filter.meaning.resembles(REWORDED_PITCH)[0].subject == "Baldness cured"
    assert "meaning" not in spam_filter.classify(REWORDED_PITCH).reason


def test_an_evaluation_says_whether_it_read_meaning(spam_filter, home, cli, tmp_path):
    for number, (raw, _) in enumerate(LESSONS[:40]):
        (tmp_path / str(number)).write_bytes(raw)
    (tmp_path / "index").write_text("".join(f"{label} {number}\n" for number, (_, label) in enumerate(LESSONS[:40])))
    command = "spam", "evaluate", tmp_path / "index", "--protocol", "holdout"
    assert "The filter with meaning, holdout" in cli(*command).stdout
    assert json.loads(cli(*command, "--format", "json").stdout)["sentence_model"] == spam_filter.meaning.choice.name
    shutil.rmtree(spam_filter.meaning.choice.folder(home))
    encoder_in.cache_clear()
    assert json.loads(cli(*command, "--format", "json", "--learner", "rocchio").stdout)["sentence_model"] is None


def test_without_the_extra_mail_is_still_scored(spam_filter, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "the extra 'meaning' is not installed" in spam_filter.classify(PITCH).reason
    assert '".[meaning]"' in cli("spam", "meaning", "on", status=1).output
    cli("spam", "meaning", "off")
    assert verdicts(spam_filter) == verdicts(trained(lessons=LESSONS))


@pytest.mark.parametrize("damage", ["UPDATE second_views SET state = x'00'", "UPDATE vectors SET vector = x'0102'"])
def test_a_damaged_second_view_falls_back_until_it_is_made_again(spam_filter, home, damage):
    before = margins(spam_filter)
    with spam_filter._store.writing_all() as connection:
        connection.execute(damage)
    with Filter(home) as later:
        assert "still to be read" in later.classify(PITCH).reason
        later.meaning.turn_on()
        np.testing.assert_allclose(margins(later), before, atol=1e-6)


@pytest.mark.parametrize(
    "raw", [b"", b"\xff\x00" * 5000, message("", ""), message("[SEP] </s> " * 900), message("-" * 9000)]
)
def test_odd_mail_is_read_too(spam_filter, raw):
    assert "meaning" not in spam_filter.classify(raw).reason
    spam_filter.learn(raw, "spam")
    assert spam_filter.meaning.status().unread == 0
