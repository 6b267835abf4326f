"""`spam evaluate`."""

import json
import math
from typing import TYPE_CHECKING

import click

from mailmargin.cli.output import print_table
from mailmargin.cli.spam.options import Place, place_options, report_format
from mailmargin.cli.spam.printing import percent, print_facts
from mailmargin.spam.verdicts.as_json import json_safe
from mailmargin.support.files import check_output

if TYPE_CHECKING:
    from mailmargin.spam.evaluation.corpus import Corpus
    from mailmargin.spam.evaluation.measures import Measures
    from mailmargin.spam.evaluation.protocols import Judged, Learner

_MISFILED_LISTED = 10
_PERCENT = click.FloatRange(0, 100)


@click.command()
@click.argument("index", required=False)
@click.option("--spam", multiple=True, metavar="PATH", help="Unwanted mail, in place of an INDEX. May repeat.")
@click.option("--ham", multiple=True, metavar="PATH", help="Wanted mail, in place of an INDEX. May repeat.")
@click.option(
    "--protocol",
    type=click.Choice(["online", "life", "holdout", "cv"], case_sensitive=False),
    help="online (the default) scores each message and then teaches it; life delivers it to an owner who corrects "
    "only some mistakes; holdout trains on the earlier mail; cv cross-validates.",
)
@click.option(
    "--habit",
    type=click.Choice(["typical", "junk-only", "idle"], case_sensitive=False),
    help="For life. typical (the default) drags half the missed spam and rescues a quarter of the misfiled ham; "
    "junk-only drags all and rescues none; idle does neither.",
)
@click.option("--learner", metavar="NAME", help="One of the paper's: svm-binary, svm-tf, boosting, ripper or rocchio.")
@click.option("--train-share", type=click.FloatRange(0.01, 0.99), default=0.6, show_default=True, help="For holdout.")
@click.option("--folds", type=click.IntRange(2, 100), default=10, show_default=True, help="For cv.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For folds, corrections and undated mail."
)
@click.option("--ham-misfiled", type=_PERCENT, multiple=True, metavar="PERCENT", help="Give the spam missed at this.")
@click.option("--spam-missed", type=_PERCENT, multiple=True, metavar="PERCENT", help="Give the ham misfiled at this.")
@click.option("--plot", metavar="FILE", help="Also draw the ROC curve into a .svg, .png or .pdf file.")
@report_format
@place_options
def evaluate(
    place: Place,
    index: str | None,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    protocol: str | None,
    habit: str | None,
    learner: str | None,
    train_share: float,
    folds: int,
    seed: int,
    ham_misfiled: tuple[float, ...],
    spam_missed: tuple[float, ...],
    plot: str | None,
    form: str,
) -> None:
    """Try a new filter on labelled mail. Your own filter lends its thresholds and sentence model, and is not changed.

    INDEX has a line a message, in the order of delivery: "spam data/000001".
    """
    from mailmargin.ranking.roc import roc_curve
    from mailmargin.spam.evaluation import life, measures, plots, protocols

    protocol = protocol or ("cv" if learner else "life" if habit else "online")
    if habit and protocol != "life":
        raise click.UsageError("--habit goes with --protocol life.")
    if learner and protocol in ("online", "life"):
        raise click.UsageError("The paper's learners cannot learn one message at a time. Use --protocol holdout or cv.")
    if plot:
        _check_plot(plot, [*spam, *ham, *filter(None, [index])])
    with place.open() as spam_filter:
        setup = protocols.Setup.of(spam_filter, with_meaning=not learner)
    sentence_model = setup.sentence_model and setup.sentence_model.name
    corpus = _read_corpus(index, spam, ham, seed)
    if protocol == "online":
        judged = protocols.judge_online(corpus, setup)
    elif protocol == "life":
        habit = habit or "typical"
        judged = protocols.judge_life(corpus, setup, life.HABITS[habit], seed)
    else:
        judge = _paper_learner(learner, corpus, seed) if learner else protocols.filter_learner(corpus, setup, None)
        is_cv = protocol == "cv"
        splits = protocols.fold_splits(corpus, folds, seed) if is_cv else [protocols.holdout_split(corpus, train_share)]
        judged = protocols.judge_splits(splits, judge)
    truth = corpus.truth[judged.rows]
    found = measures.measure(
        truth,
        judged.margins,
        judged.verdicts,
        tuple(limit / 100 for limit in ham_misfiled) or measures.HAM_MISFILED_LIMITS,
        tuple(limit / 100 for limit in spam_missed) or measures.SPAM_MISSED_LIMITS,
    )
    curve = roc_curve(truth, judged.margins)
    name = learner or ("The filter with meaning" if sentence_model else "The filter")
    title = ", ".join(filter(None, [name, protocol, habit]))
    if form == "json":
        about = {"protocol": protocol, "habit": habit, "learner": learner or "filter", "sentence_model": sentence_model}
        click.echo(json.dumps(about | json_safe(found)))
    else:
        _print_measures(found, title)
        click.echo(f"\n{plots.text_plot(curve, found)}")
        _print_misfiled(corpus, judged)
    if plot:
        plots.save_plot(curve, found, title, plot)


def _check_plot(plot: str, inputs: list[str]) -> None:
    from mailmargin.support.charts import chart_format

    chart_format(plot)
    check_output(plot, inputs)


def _read_corpus(index: str | None, spam: tuple[str, ...], ham: tuple[str, ...], seed: int) -> "Corpus":
    from mailmargin.spam.evaluation.corpus import corpus_from_folders, corpus_from_index

    if index and not spam and not ham:
        return corpus_from_index(index)
    if index or not ham:
        raise click.UsageError("Give either an INDEX, or both --spam PATH and --ham PATH.")
    return corpus_from_folders(spam, ham, seed)


def _paper_learner(name: str, corpus: "Corpus", seed: int) -> "Learner":
    from mailmargin.studies.spam.learners import paper_learner

    return paper_learner(name, corpus, seed)


def _print_measures(found: "Measures", title: str) -> None:
    click.secho(f"{title}: {found.spam:,} spam and {found.ham:,} ham scored\n", bold=True)
    print_facts(
        [
            ("Error rate", percent(found.error_rate)),
            ("Ham misfiled", percent(found.ham_misfiled)),
            ("Spam missed", percent(found.spam_missed)),
            ("Unsure", f"{percent(found.unsure)}, counted as let through"),
            ("Ham unsure", percent(found.ham_unsure)),
            ("1-AUC", percent(found.one_minus_auc, 4)),
            ("Equal error", f"{found.equal_error:.2%}"),
        ]
    )
    click.echo()
    rows = [
        (f"{error} at most {100 * limit:g}%", f"{misfiled:.2%}", f"{missed:.2%}", _threshold(threshold))
        for error, tradeoffs in [("ham misfiled", found.at_ham_misfiled), ("spam missed", found.at_spam_missed)]
        for limit, misfiled, missed, threshold in tradeoffs
    ]
    print_table(["Best fixed threshold with", "Ham misfiled", "Spam missed", "Margin"], rows)


def _threshold(margin: float) -> str:
    return f"{margin:+.3f}" if math.isfinite(margin) else "none"


def _print_misfiled(corpus: "Corpus", judged: "Judged") -> None:
    from mailmargin.spam.message import read_message

    misfiled = ~corpus.truth[judged.rows] & (judged.verdicts == "spam")
    worst = sorted(zip(judged.margins[misfiled], judged.rows[misfiled], strict=True), reverse=True)[:_MISFILED_LISTED]
    if worst:
        refs = [(margin, corpus.refs[row]) for margin, row in worst]
        rows = [(ref.source, read_message(ref.read()).subject[:60], f"{margin:+.2f}") for margin, ref in refs]
        click.echo()
        title = f"Ham called spam ({len(worst)} of {misfiled.sum():,})"
        print_table(["Source", "Subject", "Margin"], rows, title=title, left=2)
