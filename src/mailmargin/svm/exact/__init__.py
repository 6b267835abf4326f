"""The exact kernel SVM. problem.py states the problem."""

from typing import TYPE_CHECKING

from mailmargin.support.lazy import lazy_exports

if TYPE_CHECKING:
    from mailmargin.svm.exact.solver import solve_kernel

__all__ = ["solve_kernel"]
__getattr__ = lazy_exports(__name__, {"solve_kernel": "solver"})
