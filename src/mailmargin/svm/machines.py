"""The five kinds of support vector machine, with LIBSVM's names and parameters."""

from typing import NamedTuple

# In the order of svm-train's -s.
KINDS = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")


class Machine(NamedTuple):
    """What to fit, as opposed to how. Each kind reads only its own parameters."""

    kind: str = "c_svc"
    cost: float = 1.0  # C, the price of a unit of error. Of c_svc and both kinds of regression.
    nu: float = 0.5  # At most this share of the rows are errors, and at least this share are support vectors.
    epsilon: float = 0.1  # The half-width of the tube in which errors are free. Of epsilon_svr.

    @property
    def classifies(self) -> bool:
        return self.kind in ("c_svc", "nu_svc")

    @property
    def regresses(self) -> bool:
        return self.kind in ("epsilon_svr", "nu_svr")
