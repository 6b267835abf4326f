"""The columns that a model will use, as numbers, and why each of the others was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mailmargin.campaign.columns import mailing_day, screening
from mailmargin.campaign.columns.bands import Bands, fit_bands
from mailmargin.campaign.columns.inference import learn_column
from mailmargin.campaign.columns.schema import DATE, Column, MailingDay, Schema, empty_values
from mailmargin.campaign.columns.scored_list import added_by_score
from mailmargin.campaign.columns.survey import Habits, Survey, table_habits
from mailmargin.campaign.fit.outcomes import Outcomes
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Finding
from mailmargin.campaign.tables.names import listed
from mailmargin.support import progress
from mailmargin.support.errors import InputError

MOST_COLUMNS = 2000  # The SVM's Gram matrix grows with the square of the columns.
_LEAST_OVERLAP = 0.05  # The share of each group that must have its like in the other, for uplift to be learnt.


class Features(NamedTuple):
    schema: Schema
    values: np.ndarray
    bands: tuple[Bands, ...]
    findings: list[Finding]


def candidate_columns(columns: Sequence[str], options: FitOptions) -> tuple[list[str], list[Finding]]:
    """The columns that may describe a customer: not those with another role, nor those that `score` added."""
    names = [name for name in columns if name not in (*options.roles, *options.drop)]
    ours = [name for name in added_by_score(columns) if name in names and name not in options.keep]
    names = [name for name in names if name not in ours]
    if len(names) > MOST_COLUMNS:
        raise InputError(f"The table has {len(names):,} columns, and a model takes {MOST_COLUMNS:,}. Drop some.")
    if not ours:
        return names, []
    message = f"Left out {listed(ours)}, which `score` added to an earlier list. To use one, add --keep."
    return names, [Finding(ours[0], "ours", message)]


def learn_features(
    outcomes: Outcomes, names: Sequence[str], options: FitOptions, surveys: Mapping[str, Survey]
) -> Features:
    """One column at a time, since a wide table of text leaves little memory for copies."""
    frame = outcomes.frame
    truth = outcomes.truth
    asked = Habits(options.decimal, options.date_order)
    habits = table_habits(surveys)
    given = None
    if options.as_of is not None:
        given = mailing_day.given_mailing_day(frame, options.as_of, options.date_order, habits)
    values = empty_values(frame.height, len(names))
    columns: list[Column] = []
    all_bands: list[Bands] = []
    strengths: list[screening.Strength] = []
    findings: list[Finding] = []
    for name in progress.track(names, "Reading the columns"):
        kept = name in options.keep
        column, cells, finding = learn_column(
            frame[name], surveys[name], asked, habits, name in options.categorical, kept
        )
        if finding is not None:
            findings.append(finding)
            if finding.kind != "unreadable":
                continue
        if column.kind == DATE and given is not None:
            column = _before(column, given)
            cells = given.days(frame) - cells
        cells = cells.astype(np.float32)
        bands = fit_bands(column, cells, truth)
        strength = screening.measure_strength(bands, cells, truth)
        if strength.leak and not kept:
            findings.append(screening.leak_finding(strength))
            continue
        if outcomes.mailed is not None and not kept and _tells_groups_apart(bands, cells, outcomes.mailed):
            message = (
                f"Left out {name!r}: it tells who was mailed. If it was used to choose them, the groups are not "
                "random, and the uplift is not all the mailing's doing."
            )
            findings.append(Finding(name, "suspicious", message))
            continue
        values[:, len(columns)] = cells
        columns.append(column)
        all_bands.append(bands)
        if not kept:
            strengths.append(strength)
    if not columns:
        reasons = " ".join(finding.message for finding in findings[:3])
        raise InputError(f"No column is left to learn from. {reasons or 'Add some that describe the customers.'}")
    findings += screening.suspicious_findings(strengths)
    features = Features(Schema(tuple(columns)), values[:, : len(columns)], tuple(all_bands), findings)
    return _anchored(_before_assumed_day(features, truth) if given is None else features)


def _tells_groups_apart(bands: Bands, cells: np.ndarray, mailed: np.ndarray) -> bool:
    """Whether the two groups hardly share a band, as with an offer code that only the mailed have."""
    band = bands.of(cells)
    shares = [np.bincount(band[group], minlength=len(bands.labels)) / group.sum() for group in (mailed, ~mailed)]
    return bool(np.minimum(*shares).sum() < _LEAST_OVERLAP)


def _before(column: Column, mailing: MailingDay) -> Column:
    return replace(column, trained=column.trained._replace(mailing=mailing))


def _before_assumed_day(features: Features, truth: np.ndarray) -> Features:
    """Take the mailing to follow the latest date. Only now, since a column that leaks has dates after the mailing."""
    columns = list(features.schema.columns)
    bands = list(features.bands)
    dated = [at for at, column in enumerate(columns) if column.kind == DATE]
    latest = np.array([mailing_day.latest_day(features.values[:, at]) for at in dated])
    if np.isnan(latest).all():
        return features
    last = int(np.nanargmax(latest))
    name = columns[dated[last]].name
    mailing = MailingDay(float(latest[last]) + 1)
    for at in dated:
        columns[at] = _before(columns[at], mailing)
        features.values[:, at] = mailing.day - features.values[:, at]
        bands[at] = fit_bands(columns[at], features.values[:, at], truth)
    note = Finding(name, "note", mailing_day.assumption(mailing.day, name, latest[last]))
    return Features(Schema(tuple(columns)), features.values, tuple(bands), [*features.findings, note])


def _anchored(features: Features) -> Features:
    """Remember how the dates lay before the mailing, and name those that lay after it."""
    columns = zip(features.schema.columns, features.values.T, strict=True)
    days_before = {column.name: days for column, days in columns if column.before_mailing}
    findings = list(features.findings)
    for name, days in days_before.items():
        if later := np.count_nonzero(days < 0):
            message = (
                f"{later:,} dates of {name!r} fall after the mailing. "
                "If they were not known before it, fit again with --drop."
            )
            findings.append(Finding(name, "suspicious", message))
    schema = replace(features.schema, anchor=mailing_day.choose_anchor(days_before))
    return features._replace(schema=schema, findings=findings)
