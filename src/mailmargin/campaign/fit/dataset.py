"""From a table of past results to training rows: the outcome read, each column typed, and the unusable ones named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns import screening
from mailmargin.campaign.columns.bands import Bands, fit_bands
from mailmargin.campaign.columns.cells import category_keys
from mailmargin.campaign.columns.inference import learn_column
from mailmargin.campaign.columns.outcome import read_amount, read_response
from mailmargin.campaign.columns.schema import Column, Schema, empty_values
from mailmargin.campaign.columns.survey import Habits, Survey, survey_columns, table_habits
from mailmargin.campaign.models.training_rows import Rows, fingerprints
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Finding
from mailmargin.campaign.tables.names import find_column
from mailmargin.support import progress
from mailmargin.support.errors import InputError

FEWEST_RESPONDERS = 10
MOST_COLUMNS = 2000
_ENOUGH_RESPONDERS = 100


@dataclass(frozen=True)
class Dataset:
    options: FitOptions  # With names as the table spells them, and the positive value.
    schema: Schema
    rows: Rows
    amounts: np.ndarray | None
    bands: tuple[Bands, ...]
    findings: tuple[Finding, ...]

    def labelled(self, frame: pl.DataFrame) -> Rows:
        """Another table with known outcomes, read as this one was."""
        frame, truth = with_outcomes(frame, self.options, trained=True)
        spelling = self.schema.spelling(frame, self.options.decimal, self.options.date_order)
        return Rows(self.schema.encode(frame, spelling).values, self.schema.levels, truth)


def prepare(frame: pl.DataFrame, options: FitOptions) -> Dataset:
    if frame.is_empty():
        raise InputError("The table has no rows. It needs a row for each customer who was mailed.")
    options = _resolved(frame, options)
    everyone = frame.height
    frame, truth = with_outcomes(frame, options)
    names = [name for name in frame.columns if name not in (options.target, options.id, options.amount, *options.drop)]
    if len(names) > MOST_COLUMNS:
        raise InputError(f"The table has {len(names):,} columns, and a model takes {MOST_COLUMNS:,}. Drop some.")

    surveys = survey_columns(pl.DataFrame([frame[name] for name in (*names, options.amount) if name is not None]))
    asked, habits = Habits(options.decimal, options.date_order), table_habits(surveys)
    used = _usable_columns(frame, names, truth, options, surveys)
    id_name = options.id or _repeating_id(frame, used.findings)
    groups = _groups_by_id(frame[id_name]) if id_name else _groups_of_copies(used.values)
    rows = Rows(used.values, used.schema.levels, truth, groups)
    _check_responders(rows, options)
    amounts = None
    if options.amount is not None:
        amounts = read_amount(frame[options.amount], truth, surveys[options.amount], asked, habits)
    findings = [*used.findings, *_notes(options, truth, amounts, everyone - frame.height)]
    return Dataset(options, used.schema, rows, amounts, used.bands, tuple(findings))


def with_outcomes(frame: pl.DataFrame, options: FitOptions, trained: bool = False) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows whose outcome is known, and who of them responded."""
    name = find_column(frame.columns, options.target)
    responded, _ = read_response(frame[name], options.positive, trained=trained)
    known = ~np.isnan(responded)
    truth = responded[known] == 1
    if truth.all() or not truth.any():
        who = "Every row" if truth.any() else "No row"
        raise InputError(f"{who} of {name!r} is a response. The table needs both responders and non-responders.")
    if not trained:
        _check_responders(Rows(np.empty(0), np.empty(0), truth), options)
    return frame if known.all() else frame.filter(known), truth


def _resolved(frame: pl.DataFrame, options: FitOptions) -> FitOptions:
    def find(name: str) -> str:
        return find_column(frame.columns, name)

    target = find(options.target)
    id_name, amount = (None if name is None else find(name) for name in (options.id, options.amount))
    if target in (id_name, amount):
        raise InputError(f"{target!r} is the target, so it cannot also be the --id or the --amount.")
    return replace(
        options,
        target=target,
        positive=read_response(frame[target], options.positive)[1],
        id=id_name,
        amount=amount,
        drop=tuple(map(find, options.drop)),
        keep=tuple(map(find, options.keep)),
        categorical=tuple(map(find, options.categorical)),
    )


class _Usable(NamedTuple):
    schema: Schema
    values: np.ndarray
    bands: tuple[Bands, ...]
    findings: list[Finding]


def _usable_columns(
    frame: pl.DataFrame, names: Sequence[str], truth: np.ndarray, options: FitOptions, surveys: dict[str, Survey]
) -> _Usable:
    """One column at a time, since a wide table of text leaves little memory for copies."""
    asked, habits = Habits(options.decimal, options.date_order), table_habits(surveys)
    values = empty_values(frame.height, len(names))
    columns: list[Column] = []
    all_bands, strengths, findings = [], [], []
    for name in progress.track(names, "Reading the columns"):
        kept, categorical = name in options.keep, name in options.categorical
        column, cells, finding = learn_column(frame[name], surveys[name], asked, habits, categorical, kept)
        if finding is not None:
            findings.append(finding)
            if finding.kind != "unreadable":
                continue
        cells = cells.astype(np.float32)
        bands = fit_bands(column, cells, truth)
        strength = screening.measure_strength(bands, cells, truth)
        if strength.leak and not kept:
            findings.append(screening.leak_finding(strength))
            continue
        values[:, len(columns)] = cells
        columns.append(column)
        all_bands.append(bands)
        strengths += [strength] * (not kept)
    if not columns:
        reasons = " ".join(finding.message for finding in findings[:3])
        raise InputError(f"No column is left to learn from. {reasons or 'Add some that describe the customers.'}")
    findings += screening.suspicious_findings(strengths)
    return _Usable(Schema(tuple(columns)), values[:, : len(columns)], tuple(all_bands), findings)


def _repeating_id(frame: pl.DataFrame, findings: Sequence[Finding]) -> str | None:
    """Without --id, the column that looks most like a customer's ID rather than a row's."""
    ids = [finding.column for finding in findings if finding.kind == "id"]
    return min(ids, key=lambda name: frame[name].n_unique(), default=None)


def _groups_by_id(ids: pl.Series) -> np.ndarray | None:
    """Each row gets the number of the first row with its ID. A row without one stands alone."""
    row, key = pl.col("row"), pl.col("key")
    keys = category_keys(ids).alias("key").to_frame().with_row_index("row")
    groups = keys.select(pl.when(key.is_null()).then(row).otherwise(row.min().over(key))).to_series()
    return groups.to_numpy() if groups.n_unique() < len(groups) else None


def _groups_of_copies(values: np.ndarray) -> np.ndarray | None:
    """Copies of a row, as oversampling makes, would mark their own homework. In a narrow table they are just alike."""
    _, first, copy_of = np.unique(fingerprints(values), return_index=True, return_inverse=True)
    return first[copy_of] if len(values) / 4 < len(first) < len(values) else None


def _check_responders(rows: Rows, options: FitOptions) -> None:
    needed = max(FEWEST_RESPONDERS, options.folds)
    for members, who in ((rows.truth, "responders"), (~rows.truth, "non-responders")):
        count = np.count_nonzero(members) if rows.groups is None else len(np.unique(rows.groups[members]))
        if count < needed:
            counted = who if rows.groups is None else f"different {who}"
            raise InputError(
                f"Too few {who}: {options.target!r} shows {count} {counted} in {len(members):,} rows, and a model "
                f"needs at least {needed}. Add the results of more mailings."
            )


def _notes(options: FitOptions, truth: np.ndarray, amounts: np.ndarray | None, unknown: int) -> list[Finding]:
    notes = []
    if unknown:
        notes.append((options.target, f"Left out {unknown:,} rows whose {options.target!r} is empty."))
    if truth.sum() < _ENOUGH_RESPONDERS:
        notes.append((options.target, f"With only {truth.sum()} responders, the model and its figures are rough."))
    if amounts is not None and (gaps := np.isnan(amounts).sum()):
        message = f"{gaps:,} responders have no {options.amount!r}, and are taken to spend what the model expects."
        notes.append((str(options.amount), message))
    return [Finding(column, "note", message) for column, message in notes]
