"""svm-train's flags, which `svm train` and `svm grid` share."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mailmargin.svm.machines import KINDS, Machine

if TYPE_CHECKING:
    from mailmargin.svm.kernels import Kernel
    from mailmargin.svm.libsvm.tools import Problem
    from mailmargin.svm.training import Method

F = TypeVar("F", bound=Callable[..., Any])

# In the order of svm-train's -t.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")


class Number(click.ParamType):
    """A finite float within limits. Click's own ranges let NaN through."""

    name = "number"

    def __init__(self, *, above: float = -math.inf, least: float = -math.inf, most: float = math.inf) -> None:
        self.above = above
        self.least = least
        self.most = most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail("it cannot be NaN or infinity.", param, ctx)
        if number <= self.above:
            self.fail(f"it must be above {self.above:g}.", param, ctx)
        if number < self.least:
            self.fail(f"it must be at least {self.least:g}.", param, ctx)
        if number > self.most:
            self.fail(f"it must be at most {self.most:g}.", param, ctx)
        return number


class Whole(click.ParamType):
    """Click's `IntRange`, without its formula in the help."""

    name = "integer"

    def __init__(self, least: int, most: int | None = None) -> None:
        self.range = click.IntRange(least, most)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return self.range.convert(value, param, ctx)


SWITCH = Whole(0, 1)
INPUT = click.Path(dir_okay=False)


class TrainingCommand(click.Command):
    """Reads `-wLABEL WEIGHT`, whose label is part of the flag, as `-w LABEL WEIGHT`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = [["-w", word[2:]] if re.fullmatch(r"-w[+-]?\d+", word) else [word] for word in args]
        return super().parse_args(ctx, [word for words in split for word in words])


@dataclass(frozen=True)
class Flags:
    svm_type: int
    nu: float
    epsilon: float
    kernel_type: int
    degree: int
    coef0: float
    cache_mb: float
    tol: float
    weights: tuple[tuple[int, float], ...]
    quiet: bool
    solver: str
    device: str
    time_limit: float | None
    seed: int
    jobs: int | None

    def __post_init__(self) -> None:
        if self.weights and self.svm_type != 0:
            raise click.UsageError("-w multiplies C for a label, so it needs -s 0.")

    def read(self, path: str, cost: float) -> "Problem":
        from mailmargin.svm.libsvm.parsing import read_data
        from mailmargin.svm.libsvm.tools import make_problem

        weights: dict[int, float] = {}
        for label, weight in self.weights:
            weights[label] = weights.get(label, 1.0) * weight
        machine = Machine(KINDS[self.svm_type], cost, self.nu, self.epsilon)
        return make_problem(read_data(path), machine, KERNELS[self.kernel_type] == "precomputed", weights)

    def kernel(self, problem: "Problem", gamma: float | None) -> "Kernel":
        """As in LIBSVM, no gamma, or 0, means 1 / the largest index."""
        from mailmargin.svm.kernels import Kernel

        gamma = gamma or 1 / max(1, problem.lines.largest_index)
        return Kernel(KERNELS[self.kernel_type], gamma, self.degree, self.coef0)

    def method(self) -> "Method":
        from mailmargin.svm.training import Method

        method = Method(
            self.tol, self.solver, device=self.device, cache_mb=self.cache_mb, n_jobs=self.jobs, seed=self.seed
        )
        method.check(KERNELS[self.kernel_type], KINDS[self.svm_type])
        return method


def refused(flag: str, why: str) -> Callable[[F], F]:
    """A flag of the original tool that has no meaning here. Its value "null" asks for nothing, and is let through."""

    def refuse(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
        if value not in (None, "null"):
            raise click.UsageError(f"{flag} is not supported: {why}.")

    return click.option(flag, hidden=True, expose_value=False, is_eager=True, callback=refuse)


device_option = click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where to compute.")
jobs_option = click.option("--jobs", type=Whole(1), metavar="N", help="Cores to use.  [default: all]")
quiet_option = click.option("-q", "quiet", is_flag=True, help="Print only results and warnings.")

_OPTIONS = [
    click.option("-s", "svm_type", type=Whole(0, 4), default=0, metavar="TYPE",
                 help="0 C-SVC (the default), 1 nu-SVC, 2 one-class SVM, 3 epsilon-SVR, 4 nu-SVR."),
    click.option("-t", "kernel_type", type=Whole(0, 4), default=2, metavar="KERNEL",
                 help="0 linear, 1 polynomial, 2 RBF (the default), 3 sigmoid, 4 precomputed."),
    click.option("-d", "degree", type=Whole(0, 1000), default=3, show_default=True, metavar="DEGREE",
                 help="Of the polynomial kernel."),
    click.option("-r", "coef0", type=Number(), default=0.0, help="coef0 of polynomial and sigmoid.  [default: 0]"),
    click.option("-m", "cache_mb", type=Number(above=0), default=1024, show_default=True, help="Cache, in MB."),
    click.option("-e", "tol", type=Number(above=0), default=1e-3, show_default=True, help="Tolerance."),
    click.option("-h", type=SWITCH, metavar="0|1", expose_value=False, help="Shrinking. Accepted, and has no effect."),
    click.option("-w", "weights", type=(int, Number(above=0)), multiple=True, metavar="LABEL WEIGHT",
                 help="Multiply C for one label, as in -w1 10 or -w-1 0.5."),
    click.option("-n", "nu", type=Number(above=0, most=1), default=0.5, show_default=True,
                 help="nu, of -s 1, 2 and 4: the share of rows that may be errors."),
    click.option("-p", "epsilon", type=Number(least=0), default=0.1, show_default=True,
                 help="epsilon, of -s 3: errors up to this size cost nothing."),
    quiet_option,
    click.option("--solver", type=click.Choice(["exact", "lowrank"]), default="exact",
                 help="lowrank approximates the kernel, for very large files."),
    device_option,
    click.option("--time-limit", type=Number(above=0), metavar="SECONDS", help="Stop then, and keep what there is."),
    click.option("--seed", type=Whole(0, 2**32 - 1), default=0, metavar="N", help="For folds and lowrank."),
    jobs_option,
]  # fmt: skip


def training_options(command: F) -> F:
    """Adds the options whose values make a `Flags`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
