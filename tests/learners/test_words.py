"""The paper's text features, against scikit-learn, SciPy and their definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from mailmargin.learners import word_ranking
from mailmargin.learners.word_features import WordFeatures
from mailmargin.learners.words import WordCounter, count_spellings
from mailmargin.support.errors import InputError

MESSAGE = ("FREE offer", "The Free buildings are FREE!!!")


def words_of(message, **options):
    counter = WordCounter(**options)
    counts = counter.fit_transform([message]).toarray()[0]
    return dict(zip(counter.get_feature_names_out(), counts, strict=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"free": 3, "offer": 1, "the": 1, "buildings": 1, "are": 1, "!!!": 1}),
        ({"parts": "subject"}, {"free": 1, "offer": 1}),
        ({"parts": "body", "stop_words": True}, {"free": 2, "buildings": 1, "!!!": 1}),
        ({"parts": "body", "stop_words": ["FREE", "are"], "stem": True}, {"the": 1, "build": 1, "!!!": 1}),
        (
            {"parts": "apart", "stop_words": True, "keep_capitals": True},
            {"subject:FREE": 1, "subject:offer": 1, "free": 1, "FREE": 1, "buildings": 1, "!!!": 1},
        ),
    ],
)
def test_each_way_of_counting_words(options, expected):
    assert words_of(MESSAGE, **options) == expected


def test_scripts_without_spaces_count_characters():
    assert words_of("免费 café免") == {"免": 2, "费": 1, "café": 1}


def test_every_form_of_input_counts_alike():
    messages = [MESSAGE, ("", ""), ("lunch", "free at noon")]
    counter = WordCounter("apart").fit(messages)
    expected = counter.transform(messages).toarray()
    for form in (count_spellings(messages), pd.DataFrame(messages), np.array(messages), iter(messages)):
        assert np.array_equal(counter.transform(form).toarray(), expected)
    assert counter.transform(["never seen"]).nnz == 0


@pytest.mark.parametrize("bad", ["one string", [b"bytes"], [None], [("a", "b", "c")]])
def test_what_is_not_a_list_of_messages_is_refused(bad):
    with pytest.raises(InputError):
        WordCounter().fit(bad)


def test_weightings_follow_the_paper():
    counts = np.array([[2, 1, 1], [1, 1, 0], [3, 1, 1], [0, 1, 0]])

    def features(weighting, unit_length=False):
        return WordFeatures(weighting, unit_length=unit_length).fit_transform(counts).toarray()

    assert np.array_equal(features("tf"), counts[:, :2])  # The last word is in two messages only.
    assert np.array_equal(features("binary"), counts[:, :2] > 0)
    assert np.allclose(features("tfidf"), counts[:, :2] * np.log([4 / 3, 1]))
    assert np.allclose(np.linalg.norm(features("tf", unit_length=True), axis=1), 1)


def test_the_dictionary_comes_from_training_rows_alone():
    pipeline = make_pipeline(WordCounter(), WordFeatures()).fit(["common rare", "common rare", "common"])
    assert list(pipeline.get_feature_names_out()) == ["common"]
    assert pipeline.transform(["rare"] * 5).nnz == 0


@pytest.fixture
def presence():
    random = np.random.default_rng(0)
    classes = random.random(80) < 0.4
    return random.random((80, 12)) < np.where(classes[:, None], random.random(12), 0.3), classes


def test_measures_match_their_definitions(presence):
    present, classes = presence
    scores = {name: f(sparse.csr_array(present * 1.0), classes) for name, f in word_ranking.CRITERIA.items()}
    for column, word in enumerate(present.T):
        pointwise = max(word[classes].mean(), word[~classes].mean()) / word.mean()
        pearson = chi2_contingency(pd.crosstab(word, classes), correction=False).statistic
        assert scores["information_gain"][column] == pytest.approx(mutual_info_score(word, classes))
        assert scores["mutual_information"][column] == pytest.approx(np.log(pointwise))
        assert scores["chi_squared"][column] == pytest.approx(pearson)
        assert scores["document_frequency"][column] == word.sum()


def test_term_strength_prefers_words_that_related_messages_share():
    topics = np.repeat(np.repeat(np.eye(4), 11, axis=0), 6, axis=1)
    scattered = np.random.default_rng(0).random((44, 1)) < 0.3
    strength = word_ranking.term_strength(sparse.csr_array(np.hstack([topics, scattered])), np.zeros(44))
    assert np.allclose(strength[:-1], 1)
    assert strength[-1] < 0.6


@pytest.mark.parametrize("criterion", word_ranking.CRITERIA)
def test_best_keeps_the_highest_scores(presence, criterion):
    present, classes = presence
    scores = word_ranking.CRITERIA[criterion](sparse.csr_array(present * 1.0), classes)
    kept = WordFeatures(best=4, criterion=criterion).fit(present, classes).columns_
    assert len(kept) == 4
    assert scores[kept].min() >= np.delete(scores, kept).max() - 1e-9


@pytest.mark.parametrize("options", [{"weighting": "idf"}, {"best": 0}, {"min_messages": 0.5}, {"best": 2}])
def test_bad_options_are_named(presence, options):
    with pytest.raises(InputError):
        WordFeatures(**options).fit(presence[0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks():
    check_estimator(WordFeatures())
