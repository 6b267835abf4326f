"""The engine: solvers on plain arrays, scikit-learn estimators around them, and LIBSVM's files."""

from typing import TYPE_CHECKING

from mailmargin.support.lazy import lazy_exports

if TYPE_CHECKING:
    from mailmargin.svm.estimators.linear_svc import LinearSVC
    from mailmargin.svm.estimators.search import GridSearchSVC
    from mailmargin.svm.estimators.svc import SVC
    from mailmargin.svm.stopping import Stop

__all__ = ["SVC", "GridSearchSVC", "LinearSVC", "Stop"]

__getattr__ = lazy_exports(
    __name__,
    {
        "SVC": "estimators.svc",
        "GridSearchSVC": "estimators.search",
        "LinearSVC": "estimators.linear_svc",
        "Stop": "stopping",
    },
)
