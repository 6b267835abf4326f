"""The spam study and the paper's learners, on synthetic mail."""

import csv
import json

import numpy as np
import pytest
from sklearn.svm import SVC

from mailmargin.spam.evaluation.corpus import corpus_from_index
from mailmargin.spam.evaluation.protocols import Split
from mailmargin.spam.synthetic import synthetic_mail
from mailmargin.studies.spam.learners import LEARNERS, Words, read_spellings
from mailmargin.studies.spam.run import study_spam
from mailmargin.studies.spam.trials import Trial, Trials


def write_corpus(folder, messages):
    folder.mkdir(exist_ok=True)
    for number, (raw, _) in enumerate(messages):
        (folder / f"{number}").write_bytes(raw)
    (folder / "index").write_text("".join(f"{label} {number}\n" for number, (_, label) in enumerate(messages)))
    return folder / "index"


def read_table(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), synthetic_mail(240, seed=1))


@pytest.fixture(scope="module")
def study(index, tmp_path_factory):
    return study_spam(index, tmp_path_factory.mktemp("study"), folds=3).report.parent


def test_the_study_has_the_papers_tables(study):
    assert " ".join(read_table(study, "table1")) == "bodnostop bodstop subbodnostop subbodstop subnostop substop"
    for name in ("table2", "table3", "table4"):
        table = read_table(study, name)
        for learner in ("SVM (binary)", "Mailmargin's default"):
            assert float(table[learner]["Error rate"]) < 0.08
    assert float(read_table(study, "times")["RIPPER"]["Training, seconds"]) > 0
    assert all((study / f"{plot}.svg").read_text().startswith("<svg") for plot in ("errors", "cost"))


@pytest.mark.parametrize("name", ["table5", "table6"])
def test_a_small_c_puts_alphas_at_the_bound(study, name):
    table = read_table(study, name)
    assert float(table["50000"]["Alphas at the bound"]) == 0
    assert float(table["0.05"]["Alphas at the bound"]) > float(table["50000"]["Support vectors"])


def test_the_command_repeats_the_same_figures_for_a_seed(cli, index, study, tmp_path):
    assert "Table III" in cli("study", "spam", index, "--out", tmp_path, "--folds", 3).stdout
    for table in study.glob("*.csv"):
        assert table.name == "times.csv" or (tmp_path / table.name).read_bytes() == table.read_bytes()


def test_a_corpus_with_no_common_word_is_out_of_reach(tmp_path):
    messages = [(f"Subject: word{n}\n\nbody{n}\n".encode(), "spam" if n % 2 else "ham") for n in range(6)]
    study_spam(write_corpus(tmp_path / "corpus", messages), tmp_path / "out")
    assert read_table(tmp_path / "out", "table1")["subnostop"]["SVM (binary)"] == "x"


def test_shuffled_labels_leave_nothing_to_learn(tmp_path):
    """Choosing words on all rows, or scoring training rows, would show here as skill."""
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(2000, size=60)) for _ in range(300)]
    messages = [(f"Subject: s\n\n{text}".encode(), random.choice(["spam", "ham"])) for text in texts]
    trials = Trials(corpus_from_index(write_corpus(tmp_path, messages)), folds=5, seed=0)
    assert trials.of(LEARNERS["svm-binary"].but(best=100)).measures.one_minus_auc.covers(0.5)


def test_operating_points_come_from_pooled_counts():
    truth = np.repeat([False, True], [100, 10])
    scores = np.concatenate([np.arange(100.0), [-1, 94.5, 98.5], np.full(7, 200)])
    trial = Trial(truth, scores, np.array([]), {})
    assert [trial.spam_missed_at(limit).value for limit in (0, 0.01, 0.05)] == [0.3, 0.2, 0.1]
    assert trial.ham_misfiled_at(0.1).value == 0.05
    assert trial.ham_misfiled_at(0.01) is None


def test_the_svm_agrees_with_libsvm(index):
    corpus, recipe = corpus_from_index(index), LEARNERS["svm-binary"].but(C=0.5)
    split = Split(np.arange(160), np.arange(160, 240))
    training, test = recipe.features(Words().count(read_spellings(corpus)), corpus.truth, split)
    ours = recipe.fit(training, corpus.truth[:160], seed=0)
    peer = SVC(kernel="linear", C=0.5, tol=1e-5).fit(training.toarray(), corpus.truth[:160])
    assert np.allclose(ours.score(test), peer.decision_function(test.toarray()), atol=0.02)
    assert ours.facts["support vectors"] == pytest.approx(len(peer.support_), abs=3)
    assert ours.facts["alphas at the bound"] == pytest.approx(np.isclose(abs(peer.dual_coef_), 0.5).sum(), abs=3)


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_works_in_evaluate(cli, index, learner):
    result = cli("spam", "evaluate", index, "--learner", learner, "--folds", 3, "--format", "json")
    assert json.loads(result.stdout)["error_rate"]["value"] < 0.2


def test_an_unknown_learner_is_named(cli, index):
    assert "Choose from svm-tf" in cli("spam", "evaluate", index, "--learner", "bayes", status=1).stderr
