import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mailmargin.spam import Filter
from mailmargin.spam.evaluation.corpus import corpus_from_folders, corpus_from_index
from mailmargin.spam.evaluation.life import HABITS, days, opening_length
from mailmargin.spam.evaluation.measures import measure
from mailmargin.spam.evaluation.protocols import fold_splits, holdout_split
from mailmargin.spam.sources import read_index
from mailmargin.support.errors import InputError


def evaluate(cli, *words):
    return json.loads(cli("spam", "evaluate", *words, "--format", "json").stdout)


def test_the_measures_of_a_case_worked_by_hand():
    truth = np.array([0, 0, 0, 1, 0, 1, 1, 1], dtype=bool)
    verdicts = np.array(["ham"] * 3 + ["unsure"] * 3 + ["spam"] * 2)
    found = measure(truth, np.arange(8.0), verdicts, (0.0, 0.25), (0.0,))
    assert [estimate.value for estimate in found[2:8]] == [2 / 8, 0, 2 / 4, 3 / 8, 1 / 4, 1 / 16]
    assert found.equal_error == 0.25
    assert found.at_ham_misfiled == [(0.0, 0.0, 0.25, 5.0), (0.25, 0.25, 0.0, 3.0)]
    assert found.at_spam_missed == [(0.0, 0.25, 0.0, 3.0)]


def test_online_scores_each_message_before_it_is_taught(cli, folders, home):
    margins = []
    with Filter.in_memory() as spam_filter:
        for label, ref in read_index(folders.index):
            margins.append(spam_filter.classify(ref.read()).margin)
            spam_filter.learn(ref.read(), label)
    area = roc_auc_score(np.array(folders.labels) == "spam", margins)
    assert evaluate(cli, folders.index, "--protocol", "online")["one_minus_auc"]["value"] == pytest.approx(1 - area)
    assert not home.exists()


def test_life_delivers_what_follows_the_opening_mail(cli, folders, home):
    found = evaluate(cli, folders.index, "--protocol", "life")
    assert found["habit"] == "typical"
    assert found["spam"] + found["ham"] == 60 - opening_length(np.array(folders.labels) == "spam")
    assert found["one_minus_auc"]["value"] < 0.1
    assert evaluate(cli, folders.index, "--habit", "idle")["protocol"] == "life"
    assert not home.exists()


@pytest.mark.parametrize("name", HABITS)
def test_an_owner_corrects_only_mistakes_and_as_often_as_their_habit_says(name):
    truth = np.arange(8050) % 2 == 0
    junked = np.arange(8050) % 4 < 2
    corrected = [row for day in days(truth, 50, HABITS[name], 0) for row in day.corrected(junked[day.rows])]
    assert (truth != junked)[corrected].all()
    shares = np.count_nonzero(truth[corrected]) / 2000, np.count_nonzero(~truth[corrected]) / 2000
    assert shares == pytest.approx(HABITS[name], abs=0.03)


def test_life_refuses_mail_whose_labels_do_not_overlap_in_time():
    with pytest.raises(InputError, match="same months"):
        opening_length(np.arange(1000) >= 500)


@pytest.mark.parametrize(("protocol", "scored"), [("holdout", 24), ("cv", 60)])
@pytest.mark.parametrize("learner", [[], ["--learner", "rocchio"]])
def test_held_out_protocols(cli, folders, protocol, scored, learner):
    found = evaluate(cli, folders.index, "--protocol", protocol, "--folds", 3, *learner)
    assert found["spam"] + found["ham"] == scored
    assert found["one_minus_auc"]["value"] < 0.1


def test_the_report_has_every_measure_and_a_plot_and_leaves_the_filter_alone(cli, trained, home, tmp_path):
    before = cli("spam", "status").output
    folders = ["--spam", trained.spam, "--ham", trained.ham]
    said = cli("spam", "evaluate", *folders, "--protocol=holdout", "--ham-misfiled=2", "--plot", tmp_path / "roc.svg")
    for part in ["Error rate", "1-AUC", "Equal error", "ham misfiled at most 2%", "spam missed at most 1%", "****"]:
        assert part in said.output
    assert "Ham misfiled" in (tmp_path / "roc.svg").read_text()
    assert cli("spam", "status").output == before


def test_folders_are_merged_by_time_of_delivery_and_cut_one_by_one(tmp_path):
    for label, dates in [("ham", range(1, 6)), ("spam", range(15, 10, -1))]:
        (tmp_path / label).mkdir()
        for number, day in enumerate(dates):
            head = f"Received: by mx; {day} Jan 2026 10:00 +0000\nDate: {30 - day} Jan 2020 10:00 +0000\n"
            (tmp_path / label / str(number)).write_text(f"{head}\nDay {day}")
    corpus = corpus_from_folders([tmp_path / "spam"], [tmp_path / "ham"])
    assert "".join(ref.path[-1] for ref in corpus.refs) == "0123443210"
    assert holdout_split(corpus, 0.6).test.tolist() == [3, 4, 8, 9]


def test_copies_share_a_fold_and_a_missing_file_is_skipped(folders, tmp_path, caplog):
    lines = folders.index.read_text().replace(" ", f" {folders.index.parent}/")
    (tmp_path / "index").write_text(f"{lines}{lines}ham gone\n")
    for split in fold_splits(corpus_from_index(tmp_path / "index"), 5, seed=0):
        assert not set(split.train % 60) & set(split.test % 60)
    assert "gone" in caplog.text


@pytest.mark.parametrize(
    ("words", "status", "remedy"),
    [
        (["--spam", "spam"], 2, "either an INDEX"),
        (["--spam", "spam:1", "--ham", "ham"], 1, "two of each"),
        (["index", "--learner", "bayes"], 1, "Choose from"),
        (["index", "--learner", "ripper", "--protocol", "online"], 2, "holdout or cv"),
        (["index", "--plot", "roc.doc"], 1, ".svg"),
        (["spam"], 1, "Line 1"),
    ],
)
def test_mistakes(cli, folders, monkeypatch, words, status, remedy):
    monkeypatch.chdir(folders.index.parent)
    assert remedy in cli("spam", "evaluate", *words, status=status).stderr
