"""`spam rank`."""

import itertools
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.inputs import NOTHING_READABLE, find_messages
from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.ranked_lines import LABELS, LAYOUTS, Layout
from mailmargin.spam.sources import MessageRef, log_skipped
from mailmargin.support import progress
from mailmargin.support.errors import InputError

if TYPE_CHECKING:
    from mailmargin.spam import Filter
    from mailmargin.spam.results import Scored

_SORTED_IN_MEMORY_BYTES = 32 << 20  # Of rows: about 100,000 messages. More wait in a temporary file.


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--order",
    type=click.Choice(["confidence", "arrival"], case_sensitive=False),
    default="confidence",
    help="Surest ham first (the default), or as the mail came.",
)
@click.option("--format", "form", type=click.Choice(list(LAYOUTS), case_sensitive=False), default="table")
@place_options
def rank(place: Place, paths: tuple[str, ...], order: str, form: str) -> None:
    """List mail with its verdicts, coloured. Nothing is changed or learnt.

    A PATH is an mbox, a Maildir, a folder of messages or one message.
    """
    layout = LAYOUTS[form]()
    write = sys.stdout.buffer.write
    counts = Counter[str]()
    # Rows that stream to the terminal would tear a progress bar.
    with place.open() as spam_filter, progress.shown(order == "confidence" or not sys.stdout.isatty()):
        scores = _score(spam_filter, find_messages(paths, "Ranking"))
        if order == "confidence":
            rows = _by_confidence(scores, layout)
        else:
            rows = ((scored.verdict.label, layout.row(ref.source, scored)) for ref, scored in scores)
        for label, row in rows:
            if not counts:
                write(layout.header())
            if label not in counts and order == "confidence":
                write(layout.divider(label))
            counts[label] += 1
            write(row)
        if not counts:
            raise InputError(NOTHING_READABLE)
        write(layout.footer(counts))
        sys.stdout.buffer.flush()
        if set(counts) == {"unsure"} and not (status := spam_filter.status()).ready:
            click.echo(f"The filter is not ready. {status.advice}", err=True)


def _score(spam_filter: "Filter", refs: Iterable[MessageRef]) -> Iterator[tuple[MessageRef, "Scored"]]:
    to_score, to_name = itertools.tee(refs)
    for scored, ref in zip(spam_filter.classify_many(to_score, n_jobs=None), to_name, strict=True):
        if isinstance(scored, OSError):
            log_skipped(ref, scored)
        else:
            yield ref, scored


def _by_confidence(scores: Iterable[tuple[MessageRef, "Scored"]], layout: Layout) -> Iterator[tuple[str, bytes]]:
    """Rows wait in a file once they are many, so that millions of messages sort in a few bytes each."""
    import tempfile

    import numpy as np

    bands = array("b")
    margins = array("d")
    offsets = array("q", [0])  # Of each row in the file, and of the file's end.
    with tempfile.SpooledTemporaryFile(_SORTED_IN_MEMORY_BYTES) as spool:
        for ref, scored in scores:
            bands.append(LABELS.index(scored.verdict.label))
            margins.append(scored.verdict.margin)
            offsets.append(offsets[-1] + spool.write(layout.row(ref.source, scored)))
        for position in np.lexsort((margins, bands)).data:
            spool.seek(offsets[position])
            yield LABELS[bands[position]], spool.read(offsets[position + 1] - offsets[position])
