"""Newton's method on the free variables, for the ill-conditioned problems on which SMO zigzags.

With a huge C or an unscaled polynomial, the way to the optimum runs along nearly flat directions that involve many
variables at once. SMO moves two at a time and needs millions of steps; one linear solve finds the direction.
"""

import numpy as np

from mailmargin.svm.exact.smo import Dual
from mailmargin.svm.stopping import Budget, Stop

# Free variables. Inverting a larger matrix would keep Ctrl-C waiting.
_MOST_FREE = 1500
# SMO steps that cost as much as Python's share of one solve.
_FEWEST_STEPS = 20_000
# Multiplications in the inversion that take as long as one SMO step.
_MULTIPLICATIONS_A_STEP = 1000


def is_worthwhile(free: int, steps: int) -> bool:
    """Whether `steps` of SMO have cost about as much as Newton's method would on this many variables."""
    return 2 < free <= _MOST_FREE and steps >= _FEWEST_STEPS + free**3 / _MULTIPLICATIONS_A_STEP


def optimise_free(block: np.ndarray, dual: Dual, rounding: np.ndarray, budget: Budget) -> None:
    """Improve `dual`, whose variables are all free. One that reaches a bound stays there, and the rest go on."""
    coefficients, residuals, lower, upper, two_sums = dual
    size = len(coefficients)
    kernel = block[:, :size].astype(np.float64)
    sides = [side for side in (upper > 0, upper <= 0) if side.any()] if two_sums else [np.ones(size, bool)]
    inverse = _constrained_inverse(kernel, rounding, sides)
    if inverse is None:
        return
    free = np.ones(size, bool)

    def keeping_sums(vector: np.ndarray) -> np.ndarray:
        """The part of `vector` that moves only free variables, and leaves each sum as it is."""
        projected = np.zeros(size)
        for side in sides:
            if (movable := side & free).any():
                projected[movable] = vector[movable] - vector[movable].mean()
        return projected

    while np.count_nonzero(free) > len(sides) and budget.spent() is not Stop.TIME_LIMIT:
        gradient = keeping_sums(residuals)
        direction = keeping_sums(inverse @ gradient)
        residual_change = kernel @ direction
        slope = gradient @ direction
        curvature = residual_change @ direction
        if not (0 < slope < np.inf and np.isfinite(curvature)):  # The kernel is indefinite, or nothing is left to gain.
            return
        bounds = np.where(direction > 0, upper, lower)
        room = np.divide(bounds - coefficients, direction, out=np.full(size, np.inf), where=direction != 0)
        blocked = room.argmin()
        length = min(room[blocked], slope / curvature if curvature > 0 else np.inf)
        coefficients[:] = (coefficients + length * direction).clip(lower, upper)
        residuals -= length * residual_change
        if length < room[blocked] or inverse[blocked, blocked] == 0:
            return
        coefficients[blocked] = bounds[blocked]
        free[blocked] = False
        inverse -= np.outer(inverse[:, blocked], inverse[blocked] / inverse[blocked, blocked])


def _constrained_inverse(kernel: np.ndarray, rounding: np.ndarray, sides: list[np.ndarray]) -> np.ndarray | None:
    """The kernel's inverse over the directions that keep each side's sum, or None if it is singular."""
    size = len(kernel)
    scales = 1 / np.sqrt(np.maximum(np.abs(kernel.diagonal()), np.finfo(np.float64).tiny))
    # The ridge is the size of the rounding errors. Each sum is a constraint, and borders the system.
    system = np.zeros((size + len(sides), size + len(sides)))
    system[:size, :size] = (kernel + np.diag(size * rounding**2)) * scales * scales[:, None]
    system[size:, :size] = np.where(sides, scales / scales.max(), 0)
    system[:size, size:] = system[size:, :size].T
    try:
        return np.linalg.inv(system)[:size, :size] * scales * scales[:, None]
    except np.linalg.LinAlgError:
        return None
