"""`mailmargin demo`."""

import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import click

from mailmargin.cli.campaign.fit import fit
from mailmargin.cli.output import print_table

YOUR_OWN = """\
  {program} spam train --spam Junk.mbox --ham Archive.mbox
  {program} spam rank Inbox.mbox
  {program} spam inbox Inbox.mbox

  {program} campaign fit last_mailing.csv --target responded --model response.model
  {program} campaign score prospects.csv --model response.model --out ranked.csv
  {program} campaign report prospects.csv --model response.model --out report.html"""

# Enough to learn from, and few enough to finish in seconds.
LESSONS = 400
NEW_MESSAGES = 12
CUSTOMERS = 3000
PROSPECTS = 1000


@click.command()
def demo() -> None:
    """Train and rank, for both jobs, on synthetic examples."""
    click.echo("All the mail and customers below are synthetic. Your own filter is not touched, and nothing is kept.")
    _rank_mail()
    _rank_customers()
    _heading("On your own data")
    on_path = shutil.which("mailmargin") or Path(sys.argv[0]).name != "mailmargin"
    click.echo(YOUR_OWN.format(program="mailmargin" if on_path else shlex.quote(sys.argv[0])))


def _rank_mail() -> None:
    from mailmargin.spam import Filter
    from mailmargin.spam.synthetic import synthetic_mail

    _heading(f"Spam: {NEW_MESSAGES} new messages, surest ham first, after learning from {LESSONS}")
    mail = synthetic_mail(LESSONS + NEW_MESSAGES)
    with Filter.in_memory() as spam_filter:
        spam_filter.train(mail[:LESSONS])
        scores = zip(spam_filter.classify_many(raw for raw, _ in mail[LESSONS:]), mail[LESSONS:], strict=True)
        ranked = sorted(scores, key=lambda pair: pair[0].verdict.margin)
    rows = [(new.subject, truth.label, new.verdict.label, f"{new.verdict.margin:+.2f}") for new, truth in ranked]
    print_table(["Subject", "Really", "Verdict", "Margin"], rows, left=3)


def _rank_customers() -> None:
    from mailmargin.campaign import ResponseModel
    from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers

    _heading(f"Campaign: learning from {CUSTOMERS:,} customers, at a cost of 2 a piece")
    with tempfile.TemporaryDirectory(prefix="mailmargin-demo-") as scratch, chdir(scratch):
        synthetic_customers(CUSTOMERS).write_csv("customers.csv")
        words = "customers.csv --target responded --id customer_id --amount amount --cost 2 --model demo.model"
        fit.main(words.split(), standalone_mode=False)
        model = ResponseModel.load("demo.model")
    prospects = synthetic_customers(PROSPECTS, seed=1, first_id=CUSTOMERS + 1).drop(OUTCOMES)
    shown = ["customer_id", "channel", "age", "orders", "months_since_order", "probability"]
    best = model.score(prospects).select(shown).head(5).rows()
    _heading(f"The best 5 of {PROSPECTS:,} new prospects")
    print_table(shown, [(*row[:-1], f"{row[-1]:.0%}") for row in best], left=2)


def _heading(text: str) -> None:
    click.secho(f"\n{text}\n", bold=True, fg="cyan")
