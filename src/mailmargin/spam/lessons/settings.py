"""A user's own thresholds and retention limits, which are stored among their facts."""

import json
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, cast

from mailmargin.spam.results import Settings
from mailmargin.support.errors import InputError

SETTINGS = "settings"
DAY_SECONDS = 86400
_LARGEST = 1e12  # Beyond any real setting, and safe to store and to turn into a time.


def stored_settings(facts: Mapping[str, str]) -> Settings:
    """A value that is damaged, or at odds with another, gives way to the default, so that it can be set again."""
    values: dict[str, Any] = {}
    for name, text in facts.items():
        with suppress(ValueError):
            checked_settings({name: (value := json.loads(text))})
            values[name] = value
    try:
        return checked_settings(values)
    except InputError:
        return checked_settings(values | {"ham_threshold": None, "spam_threshold": None})


def checked_settings(values: Mapping[str, Any]) -> Settings:
    numbers = dict(values)
    learn_from_silence = numbers.pop("learn_from_silence", True)
    if not isinstance(learn_from_silence, bool):
        raise InputError(f"learn_from_silence must be True or False, not {learn_from_silence!r}.")
    for name, value in numbers.items():
        if name not in Settings._fields:
            raise InputError(f"There is no setting {name!r}. The settings are {', '.join(Settings._fields)}.")
        if value is not None and (not isinstance(value, Real) or not abs(cast(float, value)) < _LARGEST):
            raise InputError(f"{name} must be an ordinary number, not {value!r}.")
    ham, spam, days, lessons = (None if value is None else float(value) for value in Settings(**numbers)[:4])
    if ham is not None and spam is not None and ham > spam:
        raise InputError(f"The ham threshold ({ham:g}) must not be above the spam threshold ({spam:g}).")
    if days is not None and days <= 0:
        raise InputError("The days to keep lessons for must be more than 0.")
    if lessons is not None and (lessons < 1 or not lessons.is_integer()):
        raise InputError("The number of lessons to keep must be a whole number, 1 or more.")
    return Settings(ham, spam, days, None if lessons is None else int(lessons), learn_from_silence)
