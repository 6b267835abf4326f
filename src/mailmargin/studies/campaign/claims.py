"""The paper's comparisons, each as two of the study's models and what it says of them."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.comparison import Measure
from mailmargin.ranking.intervals import Estimate
from mailmargin.studies.campaign.experiments import Recipe, Results, Setting, paper_svm


class Says(Enum):
    BETTER = "the first model is better"
    NO_WORSE = "the first model is as good, or better"


class Claim(NamedTuple):
    text: str
    first: Recipe | Setting
    second: Recipe | Setting
    says: Says

    def lead(self, results: Results, measure: Measure) -> Estimate:
        return measure.lead(_scores(results, self.first), _scores(results, self.second))

    def verdict(self, lead: Estimate) -> str:
        if lead.high < 0:
            return "does not hold"
        if lead.low > 0:
            return "holds"
        return "within noise" if self.says == Says.BETTER else "not contradicted"


def _scores(results: Results, model: Recipe | Setting) -> np.ndarray:
    return (results.recipes[model] if isinstance(model, Recipe) else results.settings[model]).scores


_SVM, _STEPWISE, _SEARCH = paper_svm(), Recipe("stepwise"), Recipe("search")
CLAIMS = (
    Claim("The SVM beats stepwise logistic regression", _SVM, _STEPWISE, Says.BETTER),
    Claim("The SVM beats the automatic search", _SVM, _SEARCH, Says.BETTER),
    Claim("Stepwise logistic regression beats the automatic search", _STEPWISE, _SEARCH, Says.BETTER),
    Claim("The balanced sample serves the SVM as well as all rows", _SVM, Recipe("paper-svm"), Says.NO_WORSE),
    Claim("Stepwise logistic regression needs all rows", _STEPWISE, Recipe("stepwise", sample="balanced"), Says.BETTER),
    Claim("The automatic search needs all rows", _SEARCH, Recipe("search", sample="balanced"), Says.BETTER),
    Claim("All columns serve the SVM as well as principal components", _SVM, paper_svm("pca"), Says.NO_WORSE),
    Claim("The SVM's components need no squares", paper_svm("pca-no-squares"), paper_svm("pca"), Says.NO_WORSE),
    Claim("All columns serve the SVM better than the logistic model's", _SVM, paper_svm("stepwise"), Says.BETTER),
    Claim("LIBSVM's defaults serve as well as the grid's choice", Setting("all"), _SVM, Says.NO_WORSE),
    Claim("RBF is as good as the sigmoid kernel", Setting("all"), Setting("all", "sigmoid"), Says.NO_WORSE),
    Claim("RBF is as good as degree 3", Setting("all"), Setting("all", "poly", degree=3), Says.NO_WORSE),
    Claim("RBF is as good as degree 9", Setting("all"), Setting("all", "poly", degree=9), Says.NO_WORSE),
)
