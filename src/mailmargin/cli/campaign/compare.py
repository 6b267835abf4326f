"""`mailmargin campaign compare`."""

from typing import TYPE_CHECKING, Any

import click

from mailmargin.campaign.options import METHODS, FitOptions
from mailmargin.cli.campaign import options as shared
from mailmargin.cli.campaign.printing import print_notes
from mailmargin.cli.output import print_table

if TYPE_CHECKING:
    from mailmargin.campaign.comparison import Contest, Standing


@click.command(context_settings={"show_default": True})
@click.argument("table")
@shared.column_options
@shared.as_of_option
@shared.test_options
@click.option("--method", "methods", type=click.Choice(METHODS), multiple=True, help="May repeat. [default: all]")
@shared.depth_option
@shared.file_options
@click.option("--folds", default=FitOptions.folds, help="Of the cross-validation.")
@click.option("--time-budget", type=float, default=FitOptions.time_budget, help="Seconds, for each automatic search.")
@shared.seed_option
@shared.scheduler_option
def compare(
    table: str,
    test: str | None,
    test_as_of: str | None,
    test_true_rate: float | None,
    methods: tuple[str, ...],
    depths: tuple[float, ...],
    **given: Any,
) -> None:
    """Rank the methods of `fit` on your table, and say which leads are noise."""
    from mailmargin.campaign import comparison
    from mailmargin.campaign.performance import DEPTHS

    shared.check_test_options(test, test_as_of, test_true_rate)
    contest = read_contest(table, test, given, test_as_of)
    entries = comparison.compare_methods(contest, methods or METHODS)
    truth = (contest.test or contest.rows).truth
    true_rate = test_true_rate if test else contest.options.true_rate
    basis = "none of them used in training" if test else "each held out from the model that scored them"
    click.echo(f"Judged on {len(truth):,} customers, of whom {truth.sum():,} responded, {basis}.")
    click.echo("Brackets hold 95% intervals. Gaps are paired, so they are surer than the figures themselves.")
    lifts = [comparison.lift_measure(truth, depth, true_rate) for depth in depths or DEPTHS]
    for measure in [comparison.auc_measure(truth), *lifts]:
        standings = comparison.standings(entries, measure)
        click.echo()
        print_table(["Method", measure.name, "Behind the first by", "The gap is"], map(_cells, standings))
        click.secho(comparison.verdict(standings), bold=True)
    click.echo()
    print_notes(f"{name}, {entry.seconds:.1f} s: {entry.details['summary']}." for name, entry in entries.items())


def read_contest(table: str, test: str | None, given: dict[str, Any], test_as_of: str | None = None) -> "Contest":
    """Read both tables by the column and file options in `given`, and print what was noticed in them."""
    from mailmargin.campaign.comparison import prepare_contest
    from mailmargin.campaign.tables import open_table

    reading = shared.take_read_options(given, [given["target"]])
    options = FitOptions(**given)
    sources = [open_table(path, reading) for path in ([table, test] if test else [table])]
    later = sources[1].read() if test else None
    contest = prepare_contest(options, sources[0].read(), later, test_as_of)
    print_notes([*(note for source in sources for note in source.notes), *contest.notes])
    return contest


def _cells(standing: "Standing") -> list[str]:
    method, figure, behind = standing
    gap = ["", ""] if behind is None else [f"{behind:.3f}", "noise" if standing.within_noise else "real"]
    return [method, f"{figure:.3f}", *gap]
