"""Newton's method on the free variables, for the ill-conditioned problems on which SMO zigzags.

With a huge C or an unscaled polynomial, the way to the optimum runs along nearly flat directions that involve many
variables at once. SMO moves two at a time and needs millions of steps; one linear solve finds the direction.
"""

import numpy as np

from mailmargin.svm.exact.smo import Dual
from mailmargin.svm.stopping import Budget, Stop

_MOST_FREE = 1500  # Inverting a larger matrix would keep Ctrl-C waiting.
_FEWEST_STEPS = 20_000


def is_worthwhile(free: int, steps: int) -> bool:
    """Whether `steps` of SMO have cost about as much as Newton's method would on this many variables."""
    return 2 < free <= _MOST_FREE and steps >= _FEWEST_STEPS + free**3 / 1000


def optimise_face(block: np.ndarray, dual: Dual, rounding: np.ndarray, budget: Budget) -> None:
    """Improve `dual`, whose variables are all free. One that reaches a bound stays there, and the rest go on."""
    coefficients, residuals, lower, upper = dual
    size = len(coefficients)
    kernel = block[:, :size].astype(np.float64)
    scales = 1 / np.sqrt(np.maximum(np.abs(kernel.diagonal()), np.finfo(np.float64).tiny))
    # The ridge is the size of the rounding errors, and the border keeps the coefficients' sum.
    system = np.zeros((size + 1, size + 1))
    system[:size, :size] = (kernel + np.diag(size * rounding**2)) * scales * scales[:, None]
    system[size, :size] = system[:size, size] = scales / scales.max()
    try:
        inverse = np.linalg.inv(system)[:size, :size] * scales * scales[:, None]
    except np.linalg.LinAlgError:
        return
    free = np.ones(size, bool)
    while np.count_nonzero(free) > 1 and budget.spent() is not Stop.TIME_LIMIT:
        pull = (residuals - residuals[free].mean()) * free
        direction = inverse @ pull
        direction = (direction - direction[free].mean()) * free
        bend, bounds = kernel @ direction, np.where(direction > 0, upper, lower)
        slope, curvature = pull @ direction, bend @ direction
        if not (0 < slope < np.inf and np.isfinite(curvature)):  # The kernel is indefinite, or nothing is left to gain.
            return
        room = np.divide(bounds - coefficients, direction, out=np.full(size, np.inf), where=direction != 0)
        first = room.argmin()
        length = min(room[first], slope / curvature if curvature > 0 else np.inf)
        coefficients[:] = (coefficients + length * direction).clip(lower, upper)
        residuals -= length * bend
        if length < room[first] or inverse[first, first] == 0:
            return
        coefficients[first], free[first] = bounds[first], False
        inverse -= np.outer(inverse[:, first], inverse[first] / inverse[first, first])
