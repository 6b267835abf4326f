"""`spam explain`."""

import itertools
import json
from typing import TYPE_CHECKING

import click

from mailmargin.cli.output import print_table
from mailmargin.cli.spam.inputs import read_piped
from mailmargin.cli.spam.options import Place, place_options, report_format
from mailmargin.cli.spam.ranked_lines import COLOURS
from mailmargin.spam.sources import scan
from mailmargin.spam.verdicts.as_json import json_safe, verdict_json
from mailmargin.support.errors import InputError
from mailmargin.support.text import printable

if TYPE_CHECKING:
    from mailmargin.spam.results import Explanation, Resemblance
    from mailmargin.spam.verdicts.reasons import Reasons

_TEXT_WIDTH = 50  # Characters of a word or header in the table, so that a row fits a terminal.


@click.command()
@click.argument("path", required=False)
@click.option("--top", type=click.IntRange(min=1), default=20, show_default=True, help="How many to list in the table.")
@report_format
@place_options
def explain(place: Place, path: str | None, top: int, form: str) -> None:
    """Say why one message got its verdict, and list what moved its margin.

    PATH is one message, such as a `source` that `rank` printed. Without it, the message is read from standard input.
    """
    from mailmargin.spam.verdicts.reasons import in_plain_words, topic_of

    raws = [ref.read() for ref in itertools.islice(scan([path]), 2)] if path else read_piped()
    if len(raws) > 1:
        raise InputError(f"{path or 'The input'} holds several messages. Name one: a file, or MBOX:3 for the third.")
    with place.open() as spam_filter:
        explanation = spam_filter.explain(raws[0])
        reasons = in_plain_words(spam_filter.judge(), explanation)
        resembles = spam_filter.meaning.resembles(raws[0])
    if form == "json":
        contributions = [found._asdict() | {"topic": topic_of(found)} for found in explanation.contributions]
        details = {"sentence": reasons.sentence, "base": explanation.base, "contributions": contributions}
        click.echo(json.dumps(verdict_json(explanation.verdict) | details | {"resembles": json_safe(resembles)}))
    else:
        _print_reasons(explanation, reasons)
        _print_resemblances(resembles)
        _print_contributions(explanation, top)


def _print_reasons(explanation: "Explanation", reasons: "Reasons") -> None:
    verdict = explanation.verdict
    label = click.style(verdict.label, fg=COLOURS[verdict.label], bold=True)
    click.echo(f"{label}: margin {verdict.margin:+.3f}, probability of spam {verdict.probability:.1%}")
    click.echo(f"Reason: {printable(verdict.reason)}\n")
    click.echo(click.wrap_text(reasons.sentence) + "\n")
    cells = [
        (topic, ", ".join(examples), _side(weight), f"{weight:+.3f}") for topic, weight, examples, _ in reasons.evidence
    ]
    print_table(["Evidence", "Mainly", "Towards", "Weight"], cells, left=3)
    click.echo()


def _print_resemblances(resembles: "list[Resemblance]") -> None:
    if resembles:
        cells = [
            (_shortened(found.subject), _shortened(found.sender), found.label, f"{found.likeness:.2f}")
            for found in resembles
        ]
        print_table(["Most resembles", "From", "Taught as", "Likeness"], cells, left=3)
        click.echo()


def _print_contributions(explanation: "Explanation", top: int) -> None:
    listed, others = explanation.contributions[:top], explanation.contributions[top:]
    rows = [(part.place, _shortened(part.text), part.weight) for part in listed]
    for side, weights in [
        ("spam", [part.weight for part in others if part.weight > 0]),
        ("ham", [part.weight for part in others if part.weight < 0]),
    ]:
        if weights:
            rows.append(("others", f"{len(weights):,} more towards {side}", sum(weights)))
    rows += [
        ("base", "where every message starts", explanation.base),
        ("margin", "the sum", explanation.verdict.margin),
    ]
    cells = [(where, what, _side(weight), f"{weight:+.3f}") for where, what, weight in rows]
    print_table(["Where", "What", "Towards", "Weight"], cells, left=3)


def _shortened(text: str) -> str:
    return text if len(text) <= _TEXT_WIDTH else text[: _TEXT_WIDTH - 1] + "…"


def _side(weight: float) -> str:
    if weight == 0:
        return ""
    return "spam" if weight > 0 else "ham"
