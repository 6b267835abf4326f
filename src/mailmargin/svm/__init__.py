"""The engine: solvers on plain arrays, scikit-learn estimators around them, and LIBSVM's files."""

from typing import TYPE_CHECKING

from mailmargin.support.lazy import lazy_exports

if TYPE_CHECKING:
    from mailmargin.svm.estimators.linear_svc import LinearSVC
    from mailmargin.svm.estimators.linear_svr import LinearSVR
    from mailmargin.svm.estimators.one_class import OneClassSVM
    from mailmargin.svm.estimators.search import GridSearchSVC
    from mailmargin.svm.estimators.svc import SVC, NuSVC
    from mailmargin.svm.estimators.svr import SVR, NuSVR
    from mailmargin.svm.stopping import Stop

__all__ = ["SVC", "SVR", "GridSearchSVC", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "Stop"]

__getattr__ = lazy_exports(
    __name__,
    {
        "SVC": "estimators.svc",
        "SVR": "estimators.svr",
        "GridSearchSVC": "estimators.search",
        "LinearSVC": "estimators.linear_svc",
        "LinearSVR": "estimators.linear_svr",
        "NuSVC": "estimators.svc",
        "NuSVR": "estimators.svr",
        "OneClassSVM": "estimators.one_class",
        "Stop": "stopping",
    },
)
