"""Sentences and tables that several spam commands print."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.ranking.intervals import Estimate
    from mailmargin.spam import Filter
    from mailmargin.spam.results import Thresholds, Training


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for name, value in facts:
        click.echo(f"{name:18}{printable(value)}")


def percent(estimate: "Estimate", digits: int = 2) -> str:
    value, low, high = (f"{share:.{digits}%}" for share in estimate)
    return f"{value}  (95% interval {low} to {high})" if not math.isnan(estimate.value) else "not known yet"


def describe_thresholds(thresholds: "Thresholds") -> str:
    ham = f"ham below a margin of {thresholds.ham:+.2f}" if math.isfinite(thresholds.ham) else "nothing is ham yet"
    spam = f"spam from {thresholds.spam:+.2f}" if math.isfinite(thresholds.spam) else "nothing is spam yet"
    return f"{ham}; {spam}"


def describe_training(training: "Training") -> str:
    relabelled = f", and relabelled {training.relabelled:,}" if training.relabelled else ""
    known = f"; {training.known:,} known already" if training.known else ""
    return f"Learnt {count(training.added, 'new message')}{relabelled}{known}."


def describe_readiness(spam_filter: "Filter") -> str:
    status = spam_filter.status()
    readiness = "ready" if status.ready else "not ready"
    return f"The filter knows {status.spam:,} spam and {status.ham:,} ham, and is {readiness}. {status.advice}"
