"""What the papers compare the SVM with, as scikit-learn estimators."""

from typing import TYPE_CHECKING

from mailmargin.support.lazy import lazy_exports

if TYPE_CHECKING:
    from mailmargin.learners.boosting import BoostedC45
    from mailmargin.learners.c45.estimator import C45Classifier
    from mailmargin.learners.logistic import StepwiseLogistic, StepwiseSelector
    from mailmargin.learners.ripper.estimator import Ripper
    from mailmargin.learners.rocchio import Rocchio
    from mailmargin.learners.search import AutoSearch
    from mailmargin.learners.word_features import WordFeatures
    from mailmargin.learners.words import WordCounter

__all__ = [
    "AutoSearch",
    "BoostedC45",
    "C45Classifier",
    "Ripper",
    "Rocchio",
    "StepwiseLogistic",
    "StepwiseSelector",
    "WordCounter",
    "WordFeatures",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "AutoSearch": "search",
        "BoostedC45": "boosting",
        "C45Classifier": "c45.estimator",
        "Ripper": "ripper.estimator",
        "Rocchio": "rocchio",
        "StepwiseLogistic": "logistic",
        "StepwiseSelector": "logistic",
        "WordCounter": "words",
        "WordFeatures": "word_features",
    },
)
