"""The model file: a `Fitted`, as JSON beside arrays. Reading it builds only the classes that `Fitted` names.

The names of those classes and of their fields are the format. To change one, add to model_versions.py.
"""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mailmargin.campaign.columns.bands import Bands
from mailmargin.campaign.columns.schema import Schema, empty_values
from mailmargin.campaign.fit.held_out import Record
from mailmargin.campaign.fit.model_versions import VERSION, upgraded
from mailmargin.campaign.models.amount import AmountModel
from mailmargin.campaign.models.blend import Blend
from mailmargin.campaign.models.uplift.model import UpliftModel
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.results import Finding
from mailmargin.support.arrays import ArrayFile, load_arrays, save_arrays
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath

KIND = "Mailmargin campaign model"
_ARRAY_TYPES = (np.bool, np.int32, np.int64, np.uint64, np.float32, np.float64)


@dataclass(frozen=True)
class Fitted:
    options: FitOptions
    schema: Schema
    response: Blend
    baseline: Blend
    amount: AmountModel | None
    bands: tuple[Bands, ...]
    effects: tuple[np.ndarray, ...]
    record: Record
    findings: tuple[Finding, ...]
    details: dict[str, Any]
    uplift: UpliftModel | None = None


def save_model(path: StrPath, fitted: Fitted) -> None:
    arrays: dict[str, np.ndarray] = {}
    save_arrays(path, KIND, ArrayFile(VERSION, _plain(fitted, arrays), arrays))


def load_model(path: StrPath) -> Fitted:
    try:
        stored = load_arrays(path, KIND, VERSION)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Make one with `campaign fit`.") from error
    try:
        current = upgraded(stored)
        fitted = _typed(current.facts, Fitted, dict(current.arrays))
        _check(fitted)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise InputError(f"{path} is damaged: its parts do not fit together. Fit the model again.") from error
    return fitted


def _check(fitted: Fitted) -> None:
    columns = fitted.schema.columns
    scorers = [scorer for scorer in (fitted.response, fitted.baseline, fitted.amount) if scorer is not None]
    for column, bands, effects in zip(columns, fitted.bands, fitted.effects, strict=True):
        count = column.levels + 1 if bands.cuts is None else len(bands.labels)
        if not (effects.shape == bands.rows.shape == (count,) and (bands.cuts is None) == bool(column.levels)):
            raise ValueError("bands of another column")
    if len({part is None for part in (fitted.amount, fitted.record.amount, fitted.record.expected_amount)}) > 1:
        raise ValueError("half an amount model")
    if len({part is None for part in (fitted.uplift, fitted.record.uplift, fitted.options.treated)}) > 1:
        raise ValueError("half a model of uplift")
    if fitted.uplift is not None and not fitted.uplift.fits(len(columns)):
        raise ValueError("a model of uplift for other columns")
    if not (columns and all(scorer.fits(len(columns)) for scorer in scorers)):
        raise ValueError("arrays of the wrong shape")
    _typed(fitted.details["summary"], str, {})
    probe = empty_values(2, len(columns))
    probe[0] = 0
    probe[1] = np.nan
    with np.errstate(all="ignore"):
        if not all(np.isfinite(scorer.margins(probe)).all() for scorer in scorers):
            raise ValueError("scores that are not numbers")


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    """The fields of a dataclass or named tuple, with their types; none for any other class."""
    return typing.get_type_hints(kind) if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields") else {}


def _plain(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON. Its arrays go into `arrays`, and leave their names behind."""
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = value
        return name
    if fields := _fields(value.__class__):
        return {"class": type(value).__name__} | {name: _plain(getattr(value, name), arrays) for name in fields}
    if isinstance(value, dict):
        return {key: _plain(member, arrays) for key, member in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(member, arrays) for member in value]
    return value.item() if isinstance(value, np.generic) else value


def _typed(plain: Any, kind: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The reverse of `_plain`, for a value that must be of this type."""
    origin = typing.get_origin(kind)
    members = typing.get_args(kind)
    if kind is Any or (plain is None and types.NoneType in members):
        return plain
    if origin in (types.UnionType, typing.Union):
        classes = {member.__name__: member for member in members if member is not types.NoneType}
        return _typed(plain, classes[plain["class"]] if len(classes) > 1 else classes.popitem()[1], arrays)
    if origin in (tuple, Sequence):
        return tuple(_typed(member, members[0], arrays) for member in _checked(plain, list))
    if origin in (dict, Mapping):
        return {key: _typed(member, members[1], arrays) for key, member in _checked(plain, dict).items()}
    if kind is np.ndarray:
        array = arrays.pop(plain)  # Each serves once, so a small file cannot describe a huge model.
        if array.dtype not in _ARRAY_TYPES:
            raise TypeError("not an array of plain numbers")
        if not np.isfinite(array).all():
            raise ValueError("an array that is not finite")
        return array
    if fields := _fields(kind):
        # A field that was added after the file was written takes its default.
        return kind(**{name: _typed(plain[name], field, arrays) for name, field in fields.items() if name in plain})
    if kind is float:
        if not math.isfinite(plain):
            raise ValueError("a number that is not finite")
        return float(plain)
    if kind is str:
        _checked(plain, str).encode()  # JSON can hold half a surrogate pair, which nothing can print.
    return _checked(plain, kind)


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"not a {kind.__name__}")
    return value
