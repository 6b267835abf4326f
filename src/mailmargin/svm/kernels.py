"""The kernel functions, with LIBSVM's parameters."""

import math
from dataclasses import dataclass

from mailmargin.support.errors import InputError

KERNEL_NAMES = ("rbf", "poly", "sigmoid", "linear", "precomputed")


@dataclass(frozen=True)
class Kernel:
    """rbf: exp(-gamma |x - z|^2). poly: (gamma x.z + coef0)^degree. sigmoid: tanh(gamma x.z + coef0). linear: x.z.

    With "precomputed", the rows given to a solver are the square kernel matrix itself.
    """

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if self.name not in KERNEL_NAMES:
            raise InputError(f"There is no kernel {self.name!r}. Choose one of {', '.join(KERNEL_NAMES)}.")
        if not 0 <= self.gamma < math.inf:
            raise InputError(f"gamma must be a finite number, zero or more, not {self.gamma}.")
        if not math.isfinite(self.coef0):
            raise InputError(f"coef0 must be a finite number, not {self.coef0}.")
        if not 0 <= self.degree < 2**31 or self.degree != int(self.degree):
            raise InputError(f"degree must be a whole number, zero or more, not {self.degree}.")

    def plain(self) -> "Kernel":
        """The same function with unused parameters reset, and the linear kernel as a polynomial of degree 1."""
        if self.name == "linear":
            return Kernel("poly", 1.0, 1, 0.0)
        degree = int(self.degree) if self.name == "poly" else 1
        coef0 = 0.0 if self.name == "rbf" else float(self.coef0)
        return Kernel(self.name, float(self.gamma), degree, coef0)
