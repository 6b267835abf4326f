"""`ResponseModel`: fit on last campaign's results, then score prospects."""

import logging
import types
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import polars as pl

from mailmargin.campaign.columns.drift import DRIFT_ROWS, find_drift
from mailmargin.campaign.columns.outcome import read_amount
from mailmargin.campaign.columns.schema import Encoded, Spelling
from mailmargin.campaign.columns.scored_list import ranked
from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.fit import effects
from mailmargin.campaign.fit.against import read_rival
from mailmargin.campaign.fit.dataset import Dataset, prepare
from mailmargin.campaign.fit.experiment import propensities
from mailmargin.campaign.fit.held_out import Record
from mailmargin.campaign.fit.later_tables import date_assumptions, habits_of, later_outcomes, later_spelling
from mailmargin.campaign.fit.model_file import Fitted, load_model, save_model
from mailmargin.campaign.fit.pipeline import fit_everything
from mailmargin.campaign.fit.sampling import read_weights
from mailmargin.campaign.models.training_rows import Rows, fingerprints, some_rows
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Drift, Driver, Finding, HeldOut, Prediction
from mailmargin.campaign.tables.frames import as_polars, is_pandas, ranked_pandas
from mailmargin.campaign.tables.names import optional_column
from mailmargin.ranking.calibration import logistic
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, check_output

_LOG = logging.getLogger(__name__)


class _OnClassOrInstance:
    """A method that makes its own instance when it is called on the class."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, instance: Any, owner: type) -> Callable[..., "ResponseModel"]:
        def on_new_instance(*arguments: Any, **options: Any) -> Any:
            return self._method(owner(), *arguments, **options)

        on_new_instance.__doc__ = self._method.__doc__
        return on_new_instance if instance is None else types.MethodType(self._method, instance)


class ResponseModel:
    """Ranks customers by how likely they are to respond.

        model = ResponseModel.fit(results, target="responded", id="customer_id")
        model.score(prospects)

    Frames are Polars or pandas. The options are those of `FitOptions`, given here or to `fit`.
    """

    def __init__(self, **options: Any) -> None:
        self._given = options
        self._fitted: Fitted | None = None

    @_OnClassOrInstance
    def fit(self, frame: Any, target: str | None = None, **options: Any) -> Self:
        """Learn from a frame with a row for each customer who was mailed. `target` says who responded."""
        given: dict[str, Any] = self._given | options | ({} if target is None else {"target": target})
        known = [field.name for field in fields(FitOptions)]
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"There is no option {unknown[0]!r}. The options are {', '.join(known)}.")
        if "target" not in given:
            raise InputError('Name the column that says who responded, as in fit(frame, target="responded").')
        self._fitted = fit_everything(prepare(as_polars(frame), FitOptions(**given)))
        return self

    @classmethod
    def fit_prepared(cls, data: Dataset) -> Self:
        """The second half of `fit`, so that a large table's text can be freed after `dataset.prepare`."""
        return cls._of(fit_everything(data))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls._of(load_model(path))

    def save(self, path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
        """Write the model atomically, and never over one of `inputs`."""
        check_output(path, inputs)
        save_model(path, self._parts)

    def score(
        self, frame: Any, *, decimal: str | None = None, date_order: str | None = None, as_of: object = None
    ) -> Any:
        """The frame, best prospect first, with `row`, `score`, `probability`, `rank` and `decile` added.

        `as_of` is the day of the mailing, or a column of them. Without it, the day that was assumed is logged.
        """
        table = as_polars(frame)
        scored = ranked(table, self.predict(table, self._logged(self.spelling(table, decimal, date_order, as_of))))
        return ranked_pandas(frame, scored, table.width) if is_pandas(frame) else scored

    def spelling(
        self,
        sample: Any,
        decimal: str | None = None,
        date_order: str | None = None,
        as_of: object = None,
        whole: Iterable[pl.DataFrame] | None = None,
    ) -> Spelling:
        """How a table spells its names and cells, and when its mailing is. Settle it once, and score in batches.

        If `sample` is only the table's head, `whole` gives every batch. It is read only to work out the mailing's day.
        """
        day = None if as_of is None else str(as_of)
        return later_spelling(self._parts.schema, self.options, as_polars(sample), decimal, date_order, day, whole)

    def assumptions(self, spelling: Spelling) -> list[str]:
        """Sentences for the user, on what was assumed of a table's dates."""
        return date_assumptions(self._parts.schema, self.options, spelling)

    def predict(self, frame: Any, spelling: Spelling | None = None) -> Prediction:
        """Scores in the frame's own order."""
        values, unreadable = self._encode(as_polars(frame), spelling)
        score = self._parts.response.margins(values)
        chance = logistic(score)
        amount = None if self._parts.amount is None else self._parts.amount.margins(values)
        if self._parts.uplift is None:
            return Prediction(score, chance, amount, unreadable)
        uplift = self._parts.uplift.uplift(values, chance)
        return Prediction(uplift, self._parts.uplift.if_mailed(chance, uplift), amount, unreadable, uplift)

    def reasons(self, frame: Any, spelling: Spelling | None = None, count: int = 3) -> pl.DataFrame:
        """What raises each row's score most, in the frame's own order."""
        values = self._encode(as_polars(frame), spelling).values
        uplift = self._parts.record.uplift
        least = effects.LEAST_REASON * (1 if uplift is None else float(np.abs(uplift).mean()))
        return effects.reasons(self._parts.bands, self._parts.effects, values, count, least)

    def drift(self, frame: Any, spelling: Spelling | None = None) -> list[Drift]:
        """The columns in which these rows differ from the training rows, worst first."""
        table = as_polars(frame)
        values = self._encode(table[some_rows(table.height, DRIFT_ROWS)], spelling or self.spelling(table)).values
        return find_drift(self._parts.bands, values, self.options.true_rate)

    def judge(self, frame: Any, spelling: Spelling | None = None) -> HeldOut:
        """Honest scores for a table with known outcomes. Any training rows in it get their held-out scores."""
        parts = self._parts
        outcomes = later_outcomes(as_polars(frame), self.options)
        table = outcomes.frame
        spelling = spelling or self._logged(self.spelling(table))
        habits = habits_of(spelling)
        values = self._encode(table, spelling).values
        spent = expected = None
        if parts.amount is not None:
            expected = parts.amount.margins(values)
            spent = self._spent(table, outcomes.truth, habits, expected)
        weight_name = optional_column(table.columns, self.options.weight)
        rival_name = optional_column(table.columns, self.options.against)
        record = Record(
            fingerprints=fingerprints(values),
            truth=outcomes.truth,
            score=parts.response.margins(values),
            baseline=parts.baseline.margins(values),
            amount=spent,
            expected_amount=expected,
            weight=None if weight_name is None else read_weights(table[weight_name], None, habits),
            rival=None if rival_name is None else read_rival(table[rival_name], None, habits),
        )
        if outcomes.mailed is not None:
            record = self._with_arms(record, values, outcomes.mailed)
        return parts.record.correct(record)

    @property
    def options(self) -> FitOptions:
        return self._parts.options

    @property
    def columns(self) -> list[str]:
        """The columns that a table needs in order to be scored."""
        return self._parts.schema.names

    @property
    def description(self) -> str:
        return f"The model is {self.details['summary']}."

    @property
    def details(self) -> dict[str, Any]:
        """What cross-validation chose, such as `C`, `gamma` and `svm_weight`."""
        return self._parts.details

    @property
    def findings(self) -> list[Finding]:
        return list(self._parts.findings)

    @property
    def drivers(self) -> list[Driver]:
        return effects.drivers(self._parts.bands, self._parts.effects, self.options.true_rate)

    @property
    def held_out(self) -> HeldOut:
        """The training rows, each scored by a model that was fitted without it."""
        return self._parts.record.held_out(len(self._parts.record.truth))

    @classmethod
    def _of(cls, fitted: Fitted) -> Self:
        model = cls()
        model._fitted = fitted
        return model

    @property
    def _parts(self) -> Fitted:
        if self._fitted is None:
            raise InputError("This model is not fitted yet. Call fit, or use ResponseModel.load.")
        return self._fitted

    def _encode(self, table: pl.DataFrame, spelling: Spelling | None) -> Encoded:
        return self._parts.schema.encode(table, spelling or self._logged(self.spelling(table)))

    def _logged(self, spelling: Spelling) -> Spelling:
        for sentence in self.assumptions(spelling):
            _LOG.warning(sentence)
        return spelling

    def _with_arms(self, record: Record, values: np.ndarray, mailed: np.ndarray) -> Record:
        """Add what judging against a control group needs. A later mailing chose its own groups, in its own way."""
        model = self._parts.uplift
        assert model is not None
        chance = logistic(record.score)
        uplift = model.uplift(values, chance)
        counts = np.ones(len(mailed)) if record.weight is None else record.weight
        rows = Rows(values, self._parts.schema.levels, record.truth)
        propensity = propensities(rows, mailed, counts, self._parts.bands, self.options).chances
        return replace(
            record, uplift=uplift, if_mailed=model.if_mailed(chance, uplift), mailed=mailed, propensity=propensity
        )

    def _spent(self, table: pl.DataFrame, truth: np.ndarray, habits: Habits, expected: np.ndarray) -> np.ndarray:
        """What the rows spent. Where the table does not say, a responder is taken to spend what is expected."""
        name = optional_column(table.columns, self.options.amount)
        spent = np.where(truth, np.nan, 0.0) if name is None else read_amount(table[name], truth, Habits(), habits)
        return np.where(np.isnan(spent), expected, spent)
