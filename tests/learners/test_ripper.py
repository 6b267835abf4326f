import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given

from benchmarks.weka import JRIP, weka_folds
from mailmargin.learners import Ripper
from mailmargin.ranking.folds import assign_folds
from mailmargin.support.errors import InputError
from tests.learners.tables import AWKWARD_ROWS, NOMINAL, mixed_rows

WORDS = ["free", "low", "cost", "meeting", "lunch", "report"]


@pytest.fixture(scope="module")
def mail():
    random = np.random.default_rng(0)
    bodies = [{word for word in WORDS if random.random() < 0.2} for _ in range(900)]
    table = pd.DataFrame(
        {"body": bodies, "links": random.integers(0, 10, 900), "origin": random.choice(["home", "work", "list"], 900)}
    )
    worded = np.array(["free" in body or {"low", "cost"} <= body for body in bodies])
    return table, np.where(worded | ((table.links > 6) & (table.origin == "list")), "spam", "ham")


def conditions(model, names=None):
    """Each rule as a set of its printed conditions."""
    lines = model.describe(names).splitlines()[:-1]
    return {frozenset(line.split(" if ")[1].split(" (")[0].split(" and ")) for line in lines}


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_planted_rules_over_words_levels_and_numbers_are_found(mail, library):
    table, labels = mail
    if library == "polars":
        table = pl.DataFrame({**table.to_dict("list"), "body": list(map(sorted, table.body))})
    model = Ripper(random_state=0).fit(table, labels)
    assert conditions(model) == {
        frozenset(['body has "free"']),
        frozenset(['body has "low"', 'body has "cost"']),
        frozenset(["links > 6.5", "origin = list"]),
    }
    assert model.describe().splitlines()[-1] == f"otherwise ham ({(labels == 'ham').sum()} rows, 0 wrong)"
    assert (model.predict(table) == labels).all()


def test_plain_sets_and_columns_of_zero_and_one_are_both_words(mail):
    bodies = list(mail[0].body)
    truth = np.array(["free" in body and "meeting" not in body for body in bodies])
    assert Ripper(random_state=0).fit(bodies, truth).predict([{"free", "new"}, set()]).tolist() == [True, False]
    X = np.array([[word in body for word in WORDS] for body in bodies])
    assert conditions(Ripper(random_state=0).fit(X, truth), WORDS) == {frozenset(['has "free"', 'lacks "meeting"'])}
    assert "lacks" not in Ripper(absent_words=False, random_state=0).fit(X, truth).describe()


def test_prior_constraints_bind(mail):
    table, labels = mail
    text = Ripper(forbid=["origin", ("links", "<="), ("body", "has", "free")], random_state=0).fit(*mail).describe()
    assert 'has "low"' in text
    assert not any(part in text for part in ("origin", "<=", 'has "free"'))
    assert max(map(len, Ripper(max_conditions=1, random_state=0).fit(*mail).rules_)) == 1

    rule = [("body", "has", "lunch"), ("links", ">", 8), ("origin", "=", "home")]
    model = Ripper(given_rules=[rule], rules_for="spam", random_state=0).fit(*mail)
    assert model.describe().startswith('spam if body has "lunch" and links > 8 and origin = home')
    assert model.predict(pd.DataFrame({"body": [{"lunch"}], "links": [9], "origin": ["home"]})) == ["spam"]
    assert model.score(table, labels) > 0.97


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"forbid": ["sender"]}, "no column 'sender'"),
        ({"forbid": [("links", "<")]}, "not a test"),
        ({"forbid": [("origin", "=", "home")]}, "only a word"),
        ({"rules_for": "junk"}, "one of the labels"),
        ({"given_rules": [[("links", ">", 1)]]}, "with rules_for"),
        ({"given_rules": [("links", ">", 1)], "rules_for": "spam"}, "not a condition"),
        ({"given_rules": [[("origin", ">", 1)]], "rules_for": "spam"}, "does not fit"),
    ],
)
def test_a_mistaken_constraint_is_explained(mail, settings, message):
    with pytest.raises(InputError, match=message):
        Ripper(**settings).fit(*mail)


@pytest.mark.parametrize("rules_for", [False, True])
def test_the_loss_ratio_trades_one_error_for_the_other(rules_for):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    truth = X[:, 0] + random.normal(size=3000) > 0
    models = [Ripper(ratio, rules_for=rules_for, random_state=0).fit(X, truth) for ratio in (0.2, 1, 5)]
    false_positives = [model.predict(X)[~truth].mean() for model in models]
    assert (np.diff(false_positives) < -0.1).all()


def test_the_description_length_keeps_noise_from_being_memorised():
    random = np.random.default_rng(0)
    assert len(Ripper(random_state=0).fit(random.normal(size=(1000, 10)), random.random(1000) < 0.3).rules_) <= 2


@given(AWKWARD_ROWS)
def test_rules_never_do_worse_than_the_default_whatever_the_values(X):
    truth = (X[:, 0] > 1) | (np.arange(40) == 0)
    truth[1] = False
    model = Ripper(nominal=[2], random_state=0).fit(X, truth)
    assert model.score(X, truth) >= max(truth.mean(), 1 - truth.mean())
    assert len(model.describe().splitlines()) == len(model.rules_) + 1


def test_accuracy_is_within_noise_of_weka():
    X, truth = mixed_rows(3000, 1, unknown=0.03)
    folds = assign_folds(truth, 5)
    ours = np.zeros(len(truth), dtype=bool)
    for fold in range(5):
        model = Ripper(nominal=NOMINAL, random_state=0).fit(X[folds != fold], truth[folds != fold])
        ours[folds == fold] = model.predict(X[folds == fold])
    theirs = weka_folds(JRIP, X, truth, folds, NOMINAL).shares > 0.5
    assert (ours != truth).sum() - (theirs != truth).sum() <= 2 * np.sqrt((ours != theirs).sum())
