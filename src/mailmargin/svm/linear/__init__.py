"""The linear SVM. problem.py states the problem. Delivery imports this package, so it loads nothing by itself."""

from typing import TYPE_CHECKING

from mailmargin.support.lazy import lazy_exports

if TYPE_CHECKING:
    from mailmargin.svm.linear.solver import solve_linear

__all__ = ["solve_linear"]
__getattr__ = lazy_exports(__name__, {"solve_linear": "solver"})
