"""From a table of past results to training rows: the outcome read, each column typed, and the unusable ones named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mailmargin.campaign.columns.bands import Bands, weighted_bands
from mailmargin.campaign.columns.outcome import read_amount
from mailmargin.campaign.columns.schema import Schema
from mailmargin.campaign.columns.survey import Habits, survey_columns, table_habits
from mailmargin.campaign.fit import sampling
from mailmargin.campaign.fit.against import read_rival
from mailmargin.campaign.fit.features import candidate_columns, learn_features
from mailmargin.campaign.fit.large_amounts import limit_pull
from mailmargin.campaign.fit.later_tables import date_assumptions, later_outcomes, later_spelling
from mailmargin.campaign.fit.outcomes import (
    Outcomes,
    customer_groups,
    read_outcomes,
    repeats_finding,
    resolve_names,
    without_copies,
)
from mailmargin.campaign.models.training_rows import Rows, fingerprints
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Finding
from mailmargin.support.errors import InputError

FEWEST_RESPONDERS = 10  # With fewer, a fold has too few to judge a model by.
_FEWEST_IN_A_GROUP = 30  # Mailed, or held back. With fewer, most deciles would have nobody to compare.
_ENOUGH_RESPONDERS = 100  # With fewer, a note says that the figures are rough.


@dataclass(frozen=True)
class Dataset:
    options: FitOptions  # With names as the table spells them, the positive values, and the rate that weights give.
    schema: Schema
    rows: Rows
    bands: tuple[Bands, ...]
    findings: tuple[Finding, ...]
    amounts: np.ndarray | None  # What each row spent: 0 without a response, and NaN where the table does not say.
    weights: np.ndarray | None  # How many customers each row stands for, with a mean of 1.
    rival: np.ndarray | None  # The score that `--against` names.
    mailed: np.ndarray | None  # None without a control group.

    def labelled(self, frame: pl.DataFrame, as_of: str | None = None) -> tuple[Rows, list[str]]:
        """Another table with known outcomes, read as this one was, and notes on it for the user."""
        options = self.options
        outcomes = later_outcomes(frame, options)
        spelling = later_spelling(self.schema, options, outcomes.frame, options.decimal, options.date_order, as_of)
        rows = Rows(self.schema.encode(outcomes.frame, spelling).values, self.schema.levels, outcomes.truth)
        return rows, [
            *(finding.message for finding in outcomes.findings),
            *date_assumptions(self.schema, options, spelling),
        ]


def prepare(frame: pl.DataFrame, options: FitOptions) -> Dataset:
    if frame.is_empty():
        raise InputError("The table has no rows. It needs a row for each customer who was mailed.")
    options = resolve_names(frame, options)
    outcomes = read_outcomes(frame, options)
    if options.id is not None:
        outcomes = without_copies(outcomes, options.id, tuple(options.drop))
    _check_responders(outcomes.truth, None, options)
    if outcomes.mailed is not None and (fewest := np.bincount(outcomes.mailed).min()) < _FEWEST_IN_A_GROUP:
        raise InputError(f"A group of {options.treated!r} has {fewest} rows, and uplift needs {_FEWEST_IN_A_GROUP}.")
    if weight := sampling.undeclared_weight(outcomes.frame, outcomes.truth, options):
        options = replace(options, weight=weight.column)
        outcomes = outcomes._replace(findings=(*outcomes.findings, weight))
    return _from_outcomes(outcomes, options)


def _from_outcomes(outcomes: Outcomes, options: FitOptions) -> Dataset:
    frame = outcomes.frame
    truth = outcomes.truth
    names, findings = candidate_columns(frame.columns, options)
    surveys = survey_columns(pl.DataFrame([frame[name] for name in (*names, options.amount) if name is not None]))
    habits = table_habits(surveys)
    features = learn_features(outcomes, names, options, surveys)
    findings += [*features.findings, *outcomes.findings]

    id_name = options.id or _repeating_id(frame, features.findings)
    groups = customer_groups(frame[id_name]) if id_name else _groups_of_copies(features.values)
    if id_name and groups is not None:
        # Without --id, copies show only now that the ID has been found.
        single = without_copies(outcomes, id_name, tuple(options.drop))
        if len(single.truth) < len(truth):
            return _from_outcomes(single, options)
        findings.append(repeats_finding(id_name, groups, truth))
    _check_responders(truth, groups, options)
    rows = Rows(features.values, features.schema.levels, truth, groups)

    bands = features.bands
    weights = amounts = rival = None
    if options.weight is not None:
        weights = sampling.read_weights(frame[options.weight], options.decimal, habits)
        if options.true_rate is not None:
            raise InputError("--weight and --true-rate both say how the table was sampled. Give one of them.")
        options = replace(options, true_rate=float(np.average(truth, weights=weights)))
        rows = rows._replace(weights=sampling.within_outcomes(weights, truth))
    if rows.weights is not None:
        columns = zip(bands, rows.values.T, strict=True)
        bands = tuple(weighted_bands(own, cells, truth, rows.weights) for own, cells in columns)
    if options.amount is not None:
        amounts = read_amount(frame[options.amount], truth, Habits(options.decimal), habits)
        amounts, large = limit_pull(options.amount, amounts, outcomes.numbers, options.amount_cap)
        findings += large
    if options.against is not None:
        rival = read_rival(frame[options.against], options.decimal, habits)
    findings += [*sampling.sampling_question(options, truth), *_notes(options, truth, amounts)]
    return Dataset(options, features.schema, rows, bands, tuple(findings), amounts, weights, rival, outcomes.mailed)


def _repeating_id(frame: pl.DataFrame, findings: Sequence[Finding]) -> str | None:
    """Without --id, the column that looks most like a customer's ID rather than a row's."""
    ids = [finding.column for finding in findings if finding.kind == "id"]
    return min(ids, key=lambda name: frame[name].n_unique(), default=None)


def _groups_of_copies(values: np.ndarray) -> np.ndarray | None:
    """Keep duplicate rows, as oversampling makes, in one fold. Where most rows have one, the table is just narrow."""
    _, first, copy_of = np.unique(fingerprints(values), return_index=True, return_inverse=True)
    return first[copy_of] if len(values) / 4 < len(first) < len(values) else None


def _check_responders(truth: np.ndarray, groups: np.ndarray | None, options: FitOptions) -> None:
    needed = max(FEWEST_RESPONDERS, options.folds)
    for members, who in ((truth, "responders"), (~truth, "non-responders")):
        count = np.count_nonzero(members) if groups is None else len(np.unique(groups[members]))
        if count < needed:
            counted = who if groups is None else f"different {who}"
            raise InputError(
                f"Too few {who}: {options.target!r} shows {count} {counted} in {len(members):,} rows, and a model "
                f"needs at least {needed}. Add the results of more mailings."
            )


def _notes(options: FitOptions, truth: np.ndarray, amounts: np.ndarray | None) -> list[Finding]:
    notes = []
    if truth.sum() < _ENOUGH_RESPONDERS:
        message = f"With only {truth.sum()} responders, the model and its figures are rough."
        notes.append(Finding(options.target, "note", message))
    if amounts is not None and (gaps := np.isnan(amounts).sum()):
        message = f"{gaps:,} responders have no {options.amount!r}, and are taken to spend what the model expects."
        notes.append(Finding(str(options.amount), "note", message))
    return notes
