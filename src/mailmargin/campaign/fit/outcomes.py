"""What a table says of a past mailing, apart from the customers: who was mailed, who responded, and how they count."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns import cells
from mailmargin.campaign.columns.identity import id_keys
from mailmargin.campaign.columns.outcome import read_response
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Finding
from mailmargin.campaign.tables.names import find_column, listed, optional_column
from mailmargin.support.errors import InputError


class Outcomes(NamedTuple):
    """The rows that can be learnt from or judged on."""

    frame: pl.DataFrame
    numbers: np.ndarray  # Of each row in the whole table, from 1.
    truth: np.ndarray
    findings: tuple[Finding, ...] = ()  # On the rows that were left out.
    mailed: np.ndarray | None = None  # None without a control group.

    def only(self, kept: np.ndarray, why: Finding) -> "Outcomes":
        if kept.all():
            return self
        mailed = None if self.mailed is None else self.mailed[kept]
        return Outcomes(self.frame.filter(kept), self.numbers[kept], self.truth[kept], (*self.findings, why), mailed)


def resolve_names(frame: pl.DataFrame, options: FitOptions) -> FitOptions:
    """The options with each column's name as the table spells it, and the values that mean a response."""

    def find(name: str) -> str:
        return find_column(frame.columns, name)

    if options.treated is not None and "=" in options.treated and not optional_column(frame.columns, options.treated):
        column, value = options.treated.split("=", 1)
        options = replace(options, treated=column, treated_value=value)
    target = find(options.target)
    roles = {role: getattr(options, role) for role in ("id", "amount", "weight", "against", "treated")}
    roles = {role: find(name) for role, name in roles.items() if name is not None}
    for role, name in roles.items():
        if name == target:
            raise InputError(f"{target!r} is the target, so it cannot also be the --{role}.")
    return replace(
        options,
        target=target,
        positive=read_response(frame[target], options.positive)[1],
        as_of=optional_column(frame.columns, options.as_of) or options.as_of,
        drop=tuple(map(find, options.drop)),
        keep=tuple(map(find, options.keep)),
        categorical=tuple(map(find, options.categorical)),
        **roles,
    )


def read_outcomes(frame: pl.DataFrame, options: FitOptions, trained: bool = False) -> Outcomes:
    """The rows whose outcome is known, and who of them responded. `trained` says that `options` are a model's."""
    name = find_column(frame.columns, options.target)
    responded, _ = read_response(frame[name], options.positive, trained=trained)
    known = ~np.isnan(responded)
    why = Finding(name, "note", f"Left out {np.count_nonzero(~known):,} rows whose {name!r} is empty.")
    outcomes = Outcomes(frame, np.arange(1, frame.height + 1), responded == 1).only(known, why)
    if options.treated is not None:
        outcomes = _in_groups(outcomes, options.treated, options)
    if outcomes.truth.all() or not outcomes.truth.any():
        who = "Every row" if outcomes.truth.any() else "No row"
        raise InputError(f"{who} of {name!r} is a response. The table needs both responders and non-responders.")
    return outcomes


def _in_groups(outcomes: Outcomes, treated: str, options: FitOptions) -> Outcomes:
    """The rows of the mailed group and of the control group."""
    name = optional_column(outcomes.frame.columns, treated)
    if name is None:
        raise InputError(
            f"The table lacks {treated!r}, which says who was mailed. Uplift is judged against a control group."
        )
    keys = cells.category_keys(outcomes.frame[name])
    mailed, control = _group_keys(keys, name, options)
    is_mailed = keys.is_in(mailed).fill_null(False).to_numpy()
    # Where only one group is marked, an empty cell means the other.
    in_control = (keys.is_in(control).fill_null(False) if control else keys.is_null()).to_numpy()
    if not is_mailed.any() or not in_control.any():
        who = "control group" if is_mailed.any() else "mailed group"
        raise InputError(f"{name!r} shows no {who}. Uplift needs customers who were mailed and customers who were not.")
    kept = is_mailed | in_control
    why = Finding(name, "note", f"Left out {np.count_nonzero(~kept):,} rows that are in neither group of {name!r}.")
    return outcomes._replace(mailed=is_mailed).only(kept, why)


def _group_keys(keys: pl.Series, name: str, options: FitOptions) -> tuple[list[str], list[str]]:
    """The values that mean mailed, and those that mean held back."""
    present = sorted(keys.drop_nulls().unique())

    def named(value: str) -> list[str]:
        key = cells.category_keys(pl.Series([value]))[0]
        spellings = next((words for words in (cells.YES, cells.NO) if key in words), [key])
        found = [each for each in present if each in spellings]
        if not found:
            raise InputError(f"No row of {name!r} is {value!r}. It holds {listed(present)}.")
        return found

    if options.control is not None:
        control = named(options.control)
        if options.treated_value is None:
            return [key for key in present if key not in control], control
        return named(options.treated_value), control
    yes_or_no = set(present) <= {*cells.YES, *cells.NO, "-1"}
    if options.treated_value is None:
        if not yes_or_no:
            raise InputError(f"{name!r} holds {listed(present)}. Say who was mailed, as in --treated '{name}=VALUE'.")
        mailed = keys.filter(read_response(keys, ())[0] == 1).unique().to_list()
    else:
        mailed = named(options.treated_value)
    others = [key for key in present if key not in mailed]
    if len(others) > 1 and not yes_or_no:
        raise InputError(f"Besides the mailed group, {name!r} holds {listed(others)}. Name the control with --control.")
    return mailed, others


def customer_groups(ids: pl.Series) -> np.ndarray | None:
    """Each row gets the number of the first row with its ID. A row without one stands alone. None if no ID repeats."""
    row = pl.col("row")
    key = pl.col("key")
    keys = id_keys(ids).alias("key").to_frame().with_row_index("row")
    groups = keys.select(pl.when(key.is_null()).then(row).otherwise(row.min().over(key))).to_series()
    return groups.to_numpy() if groups.n_unique() < len(groups) else None


def without_copies(outcomes: Outcomes, id_name: str, ignored: tuple[str, ...]) -> Outcomes:
    """Count a customer once where a join has copied their row. `ignored` columns may differ between copies.

    If any customer's rows differ in outcome, the table holds several mailings, and rows that are alike are all real.
    """
    groups = customer_groups(outcomes.frame[id_name])
    if groups is None or (outcomes.truth != outcomes.truth[groups]).any():
        return outcomes
    compared = outcomes.frame.drop(id_name, *ignored, strict=False).with_columns(pl.Series(id_name, groups))
    first = compared.hash_rows().is_first_distinct().to_numpy()
    message = (
        f"Left out {np.count_nonzero(~first):,} of {len(first):,} rows, which repeat another row of the same "
        f"{id_name!r}. {np.count_nonzero(first):,} are left."
    )
    return outcomes.only(first, Finding(id_name, "note", message))


def repeats_finding(id_name: str, groups: np.ndarray, truth: np.ndarray) -> Finding:
    """For customers who still have several rows."""
    counted = f"{len(groups):,} rows belong to {len(np.unique(groups)):,} customers, by {id_name!r}."
    if (truth != truth[groups]).any():
        return Finding(id_name, "note", f"{counted} Each row is counted as one piece of mail.")
    message = (
        f"{counted} Each row is counted as one piece of mail, but a customer's rows never differ in outcome. "
        "If they come from one mailing, the figures are wrong: make the table one row a customer."
    )
    return Finding(id_name, "suspicious", message)
