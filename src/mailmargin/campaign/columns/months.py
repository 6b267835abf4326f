"""Names of months in other languages, as a spreadsheet writes them: `16. Okt 2022`, `10-févr.-24`."""

import functools
import re

import polars as pl

ENGLISH = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ENGLISH_NAMES = {
    *ENGLISH,
    *("january", "february", "march", "april", "june", "july", "august"),
    *("sept", "september", "october", "november", "december"),
}
_LANGUAGES = ("en", "de", "de_AT", "fr", "es", "it", "pt", "nl", "da", "nb", "sv", "fi", "pl", "cs")
_BY_WINDOWS = {"mrz": "mar"}  # Its German for March, which Unicode's tables lack.
# A day, a word and a year. Spanish and Portuguese put "de" between them.
_NAMED_MONTH = (
    r"^(?<day>[0-9]{1,2})?(?:er|º)?[ ./-]*(?:de )?(?<month>\p{L}{3,})[ ./-]*(?:de )?(?<year>[0-9]{2,4}(?:[ ,].*)?)$"
)


def in_english(texts: pl.Series) -> pl.Series:
    """Lower-case texts, with the month of each date named in English. Other texts are unchanged."""
    parts = texts.str.extract_groups(_NAMED_MONTH).struct.unnest()
    english = parts["month"].is_in(_ENGLISH_NAMES) & ~texts.str.contains(" de ", literal=True)
    if english.filter(parts["month"].is_not_null()).all():  # Loading the other languages would slow every short run.
        return texts
    month = pl.col("month").replace_strict(_month_names(), default=None)
    date = pl.concat_str("day", month, "year", separator=" ", ignore_nulls=True)
    return parts.select(pl.when(month.is_not_null()).then(date).otherwise(texts)).to_series()


@functools.cache
def _month_names() -> dict[str, str]:
    """The English abbreviation of each name and abbreviation. One that could be two months is left out."""
    from babel.dates import get_month_names

    meanings: dict[str, set[str]] = {}
    for language in _LANGUAGES:
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in get_month_names(width, context, language).items():
                    meanings.setdefault(re.sub(r"^de |\.$", "", name.lower()), set()).add(ENGLISH[number - 1])
    return {name: months.pop() for name, months in meanings.items() if len(months) == 1} | _BY_WINDOWS
