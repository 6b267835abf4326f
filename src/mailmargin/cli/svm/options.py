"""svm-train's flags, which `svm train` and `svm grid` share."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from mailmargin.svm.kernels import Kernel
    from mailmargin.svm.libsvm.tools import Problem
    from mailmargin.svm.pairwise import Method

F = TypeVar("F", bound=Callable[..., Any])

KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
_SVM_TYPES = ("C-SVC", "nu-SVC", "one-class SVM", "epsilon-SVR", "nu-SVR")


class Number(click.ParamType):
    """A finite float above, or from, a least value. Click's own ranges let NaN through."""

    name = "number"

    def __init__(self, *, above: float = -math.inf, least: float = -math.inf) -> None:
        self.above, self.least = above, least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail("it cannot be NaN or infinity.", param, ctx)
        if number <= self.above or number < self.least:
            bound = f"above {self.above:g}" if number <= self.above else f"at least {self.least:g}"
            self.fail(f"it must be {bound}.", param, ctx)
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

    def read(self, path: str) -> "Problem":
        from mailmargin.svm.libsvm.parsing import read_data
        from mailmargin.svm.libsvm.tools import make_problem

        weights: dict[int, float] = {}
        for label, weight in self.weights:
            weights[label] = weights.get(label, 1.0) * weight
        return make_problem(read_data(path), KERNELS[self.kernel_type] == "precomputed", weights)

    def kernel(self, problem: "Problem", gamma: float | None) -> "Kernel":
        """As in LIBSVM, no gamma, or 0, means 1 / the largest index."""
        from mailmargin.svm.kernels import Kernel

        gamma = gamma or 1 / max(1, problem.lines.largest_index)
        return Kernel(KERNELS[self.kernel_type], gamma, self.degree, self.coef0)

    def method(self) -> "Method":
        from mailmargin.svm.pairwise import Method

        method = Method(
            self.tol, self.solver, device=self.device, cache_mb=self.cache_mb, n_jobs=self.jobs, seed=self.seed
        )
        method.check(KERNELS[self.kernel_type])
        return method


def refused(flag: str, why: str) -> Callable[[F], F]:
    """A flag of the original tool that has no meaning here. Its value "null" asks for nothing, and is let through."""

    def refuse(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
        if value not in (None, "null"):
            raise click.UsageError(f"{flag} is not supported: {why}.")

    return click.option(flag, hidden=True, expose_value=False, is_eager=True, callback=refuse)


def _only_c_svc(ctx: click.Context, param: click.Parameter, svm_type: int) -> None:
    if svm_type:
        raise click.UsageError(f"-s {svm_type} ({_SVM_TYPES[svm_type]}) is not supported. Use -s 0 (C-SVC).")


device_option = click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where to compute.")
jobs_option = click.option("--jobs", type=Whole(1), metavar="N", help="Cores to use.  [default: all]")
quiet_option = click.option("-q", "quiet", is_flag=True, help="Print only results and warnings.")

_OPTIONS = [
    click.option("-s", type=Whole(0, 4), default=0, metavar="0", expose_value=False, is_eager=True,
                 callback=_only_c_svc, help="SVM type. Only 0, C-SVC, is supported."),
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
    refused("-n", "it belongs to nu-SVC, one-class SVM and nu-SVR, and only C-SVC is offered"),
    refused("-p", "it belongs to epsilon-SVR, and only C-SVC is offered"),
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
