"""`mailmargin svm`: LIBSVM's four tools, with their flags, files and printed lines."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mailmargin.cli.svm.options import (
    INPUT,
    KERNELS,
    SWITCH,
    Flags,
    Number,
    TrainingCommand,
    Whole,
    device_option,
    jobs_option,
    quiet_option,
    refused,
    training_options,
)
from mailmargin.support import progress
from mailmargin.support.files import atomic_output, check_output
from mailmargin.support.text import printable
from mailmargin.svm.stopping import Budget, Stop

if TYPE_CHECKING:
    from mailmargin.svm.libsvm.tools import Trained

# Values of C, or of gamma, in a grid. More is a mistyped step.
_MAX_GRID_STEPS = 200
# The size of the largest power of two in a grid. Its square is still a float.
_LARGEST_EXPONENT = 500


@click.group()
def svm() -> None:
    """LIBSVM's workflow, with its flags and files: scale, grid, train, predict."""


@svm.command()
@click.option("-l", "lower", type=Number(), default=-1.0, help="Lower limit.  [default: -1]")
@click.option("-u", "upper", type=Number(), default=1.0, help="Upper limit.  [default: 1]")
@click.option("-y", "label_limits", type=Number(), nargs=2, metavar="LOWER UPPER", help="Scale the labels too.")
@click.option("-s", "save", type=click.Path(), metavar="FILE", help="Save the ranges, to scale other data alike.")
@click.option("-r", "restore", type=INPUT, metavar="FILE", help="Use saved ranges and limits.")
@click.argument("data_file", type=INPUT)
def scale(
    lower: float, upper: float, label_limits: tuple[float, float] | None, save: str | None, restore: str | None,
    data_file: str,
) -> None:  # fmt: skip
    """Scale each feature to a range, and print the rows."""
    if save and restore:
        raise click.UsageError("Use -s on the training file and -r on the others, not both at once.")
    from mailmargin.svm.libsvm import scaling
    from mailmargin.svm.libsvm.parsing import read_data

    data = read_data(data_file)
    if restore:
        ranges = scaling.read_ranges(restore)
        if label_limits and not ranges.label_target:
            raise click.UsageError(f"{restore} has no range for the labels. Give -y when you save it with -s.")
        if len(unknown := scaling.unknown_features(data, ranges)):
            _warn(
                f"{restore} has no range for {len(unknown)} of the features, such as {unknown[0]}. They are left out."
            )
    else:
        ranges = scaling.fit_scaling(data, scaling.Span(lower, upper), label_limits and scaling.Span(*label_limits))
    if save:
        _write(save, [scaling.format_ranges(ranges)], [data_file])
    pairs = 0
    with progress.shown(not sys.stdout.isatty()):  # A bar would be drawn over the rows.
        for text in scaling.scaled_text(data, ranges):
            click.echo(text, nl=False)
            pairs += text.count(b":")
    if pairs > 2 * len(data.values):
        _warn(f"Scaling turned {len(data.values):,} values into {pairs:,}. For sparse data, -l 0 keeps the zeros.")


def _exponents(ctx: click.Context, param: click.Parameter, text: str) -> list[float | None]:
    """grid.py's BEGIN,END,STEP. "null" leaves that parameter alone."""
    if text == "null":
        return [None]
    try:
        begin, end, step = map(float, text.split(","))
        steps = 0 if begin == end else math.floor((end - begin) / step + 1e-9)
    except (ValueError, ZeroDivisionError, OverflowError):
        steps = -1
    within_range = steps >= 0 and abs(begin) <= _LARGEST_EXPONENT and abs(end) <= _LARGEST_EXPONENT
    if not (within_range and steps < _MAX_GRID_STEPS and math.isfinite(step)):
        raise click.BadParameter(f"give BEGIN,END,STEP, such as -5,15,2, for at most {_MAX_GRID_STEPS} values.")
    return [begin + k * step for k in range(steps + 1)]


cost_option = click.option("-c", "cost", type=Number(above=0), default=1.0, help="The cost C.  [default: 1]")
gamma_option = click.option("-g", "gamma", type=Number(least=0), help="gamma.  [default: 1 / the largest index]")


@svm.command(cls=TrainingCommand)
@click.option("-log2c", default="-5,15,2", show_default=True, callback=_exponents, metavar="BEGIN,END,STEP",
              help="Powers of two for C, or null to use -c.")  # fmt: skip
@click.option("-log2g", default="3,-15,-2", show_default=True, callback=_exponents, metavar="BEGIN,END,STEP",
              help="Powers of two for gamma, or null to use -g.")  # fmt: skip
@click.option("-v", "folds", type=Whole(2), default=5, show_default=True, metavar="N", help="Folds.")
@click.option("-out", metavar="FILE", help="Where to list the results, or null.  [default: DATA_FILE's name + .out]")
@refused("-gnuplot", "no plot is drawn; plot the -out file")
@refused("-png", "no plot is drawn; plot the -out file")
@refused("-svmtrain", "the search runs its own solver")
@refused("-resume", "the fits share their work, so the search runs whole")
@click.option("-b", type=SWITCH, hidden=True, expose_value=False)
@cost_option
@gamma_option
@training_options
@click.argument("data_file", type=INPUT)
def grid(
    log2c: list[float | None], log2g: list[float | None], folds: int, out: str | None, cost: float,
    gamma: float | None, data_file: str, **options: Any,
) -> None:  # fmt: skip
    """Choose C and gamma by cross-validation.

    The last line is: best C, best gamma, and the accuracy or, in regression, the mean squared error.
    """
    from mailmargin.svm.libsvm.tools import cross_validate

    flags = Flags(**options)
    out = out or f"{Path(data_file).name}.out"
    if out != "null":
        check_output(out, [data_file])
    method = flags.method()
    problem = flags.read(data_file, cost)
    # Where a parameter has no effect, one value says it all.
    if KERNELS[flags.kernel_type] in ("linear", "precomputed"):
        log2g = log2g[:1]
    if problem.machine.kind in ("nu_svc", "one_class"):
        log2c = log2c[:1]
    kernels = [flags.kernel(problem, gamma if power is None else 2**power) for power in log2g]
    costs = [cost if power is None else 2**power for power in log2c]
    measures, stop = cross_validate(problem, kernels, costs, folds, method, Budget(flags.time_limit))
    _warn_unless_converged(stop)

    regresses = problem.machine.regresses
    figure_name = "mse" if regresses else "rate"
    figures = measures.squared_error if regresses else measures.percent_right
    points = [(k, c) for c in range(len(costs)) for k in range(len(kernels)) if not math.isnan(figures[k, c])]
    lines = []
    for k, c in points:
        named = [f"{name}={power:g}" for name, power in (("log2c", log2c[c]), ("log2g", log2g[k])) if power is not None]
        lines.append(" ".join([*named, f"{figure_name}={figures[k, c]:g}"]))
    if out != "null":
        _write(out, [f"{line}\n".encode() for line in lines], [data_file])
    if not flags.quiet:
        click.echo("\n".join(lines))
    # Among equals, the smallest C and gamma give the smoothest model.
    badness = figures if regresses else -figures
    k, c = min(points, key=lambda at: (badness[at], costs[at[1]], kernels[at[0]].gamma))
    best = [value for value, power in ((costs[c], log2c[c]), (kernels[k].gamma, log2g[k])) if power is not None]
    click.echo(" ".join([*map(str, best), f"{figures[k, c]:g}"]))


@svm.command(cls=TrainingCommand)
@cost_option
@gamma_option
@click.option("-b", "probability", type=SWITCH, default=0, metavar="0|1", help="1 also fits probabilities.")
@click.option("-v", "folds", type=Whole(2), metavar="N", help="Cross-validate in N folds, and write no model.")
@training_options
@click.argument("data_file", type=INPUT)
@click.argument("model_file", type=click.Path(), required=False)
def train(
    cost: float, gamma: float | None, probability: int, folds: int | None, data_file: str, model_file: str | None,
    **options: Any,
) -> None:  # fmt: skip
    """Fit an SVM, and write a LIBSVM model. MODEL_FILE defaults to DATA_FILE's name + .model."""
    from mailmargin.svm.libsvm import tools
    from mailmargin.svm.libsvm.model_file import format_model

    flags = Flags(**options)
    model_file = model_file or f"{Path(data_file).name}.model"
    if probability and flags.svm_type == 2:
        raise click.UsageError("A one-class SVM gives no probabilities here. Predict with --decision-values.")
    if not folds:
        check_output(model_file, [data_file])
    method = flags.method()
    problem = flags.read(data_file, cost)
    kernel = flags.kernel(problem, gamma)
    budget = Budget(flags.time_limit)
    if folds:
        measures, stop = tools.cross_validate(problem, [kernel], [cost], folds, method, budget)
        _warn_unless_converged(stop)
        if problem.machine.regresses:
            click.echo(f"Cross Validation Mean squared error = {measures.squared_error[0, 0]:g}")
            click.echo(f"Cross Validation Squared correlation coefficient = {measures.squared_correlation[0, 0]:g}")
        else:
            click.echo(f"Cross Validation Accuracy = {measures.percent_right[0, 0]:g}%")
        return
    trained = tools.train(problem, kernel, bool(probability), method, budget)
    _warn_unless_converged(trained.stop)
    _write(model_file, format_model(trained.model), [data_file])
    if not flags.quiet:
        _print_summary(trained, cost * len(problem.lines.heads))


def _print_summary(trained: "Trained", total_cost: float) -> None:
    model, fit, stop = trained
    ending = "finished" if stop == Stop.CONVERGED else "stopped"
    click.echo(f"optimization {ending}, #iter = {fit.iterations.sum()}")
    if model.kind == "epsilon_svr":
        click.echo(f"nu = {abs(fit.model.coefficients).sum() / total_cost:f}")
    if model.kind == "nu_svr":
        click.echo(f"epsilon = {fit.half_widths[0]:f}")
    if len(model.intercepts) == 1:
        click.echo(f"obj = {-fit.objectives[0]:f}, rho = {-model.intercepts[0]:f}")
    click.echo(f"Total nSV = {model.counts.sum()}")


@svm.command()
@click.option("-b", "probability", type=SWITCH, default=0, metavar="0|1", help="1 adds each label's probability.")
@click.option(
    "--decision-values", is_flag=True, help="Add the decision values. Of two labels, higher means the larger."
)
@quiet_option
@device_option
@jobs_option
@click.argument("test_file", type=INPUT)
@click.argument("model_file", type=INPUT)
@click.argument("output_file", type=click.Path())
def predict(
    probability: int, decision_values: bool, quiet: bool, device: str, jobs: int | None, test_file: str,
    model_file: str, output_file: str,
) -> None:  # fmt: skip
    """Write a predicted label or value for each row, and print how well they match the file's."""
    import numpy as np

    from mailmargin.svm.libsvm import tools
    from mailmargin.svm.libsvm.model_file import read_model
    from mailmargin.svm.libsvm.parsing import read_data
    from mailmargin.svm.training import Method

    check_output(output_file, [test_file, model_file])
    model = read_model(model_file)
    data = read_data(test_file)
    method = Method(device=device, n_jobs=jobs)
    method.check(model.kernel.name)
    columns = (bool(probability), decision_values)
    tools.check_outputs(model, *columns)
    blocks = []
    with atomic_output(output_file) as scratch, scratch.open("wb") as output:
        output.write(tools.format_heading(model, *columns))
        for block in tools.predict(model, data, *columns, method):
            output.write(tools.format_predictions(block))
            blocks.append(block.labels)
    if quiet:
        return
    predicted = np.concatenate(blocks)
    truth = data.heads[:, 0]
    measures = tools.Measures.of(predicted, truth)
    if not model.regresses:
        right = np.count_nonzero(predicted == truth)
        click.echo(f"Accuracy = {measures.percent_right:g}% ({right}/{len(truth)}) (classification)")
        return
    if probability:
        click.echo(f"The errors follow a Laplace distribution, e^(-|z|/sigma)/(2sigma), sigma={model.laplace_scale:g}")
    click.echo(f"Mean squared error = {measures.squared_error:g} (regression)")
    click.echo(f"Squared correlation coefficient = {measures.squared_correlation:g} (regression)")


def _write(path: str, pieces: Iterable[bytes], inputs: list[str]) -> None:
    with atomic_output(path, inputs) as scratch, scratch.open("wb") as output:
        output.writelines(pieces)


def _warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def _warn_unless_converged(stop: Stop) -> None:
    if stop != Stop.CONVERGED:
        _warn(stop.advice)
