"""Which columns of a do-not-mail list are matched to which of the prospects'."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from mailmargin.campaign.columns import cells, roles
from mailmargin.campaign.mailing.match_keys import EMAIL_ADDRESS, Kind, key_parts, kind_of
from mailmargin.campaign.tables.names import listed, match_columns, optional_column

_DISTINCT = 0.9  # The share of a column's cells that must differ, for it to tell people apart.
_DISTINCT_IDS = 0.25  # The same for one that is named as a person's or a household's ID, or an address.


class Key(NamedTuple):
    ours: tuple[str, ...]  # Columns of the prospects.
    theirs: tuple[str, ...]  # Of the list, in the same order.
    kinds: tuple[Kind, ...]
    guessed: bool = False  # Taken to be personal, so a value that a crowd shares is a placeholder.

    def __str__(self) -> str:
        ours, theirs = ("+".join(columns) for columns in (self.ours, self.theirs))
        return repr(ours) if ours.casefold() == theirs.casefold() else f"{ours!r} (its {theirs!r})"


class KeyChooser:
    def __init__(self, prospects: pl.DataFrame, id_column: str | None) -> None:
        """`prospects` are the first rows of the table."""
        self._prospects = prospects
        self._id = id_column

    def named(self, entries: pl.DataFrame, typed: Sequence[str]) -> list[Key]:
        """Those of the keys, each typed as OURS or OURS=THEIRS, that the list has."""
        keys = []
        for text in typed:
            our_text, _, their_text = text.partition("=")
            if optional_column(self._prospects.columns, text):
                our_text, their_text = text, ""
            ours = key_parts(our_text, self._prospects.columns)
            theirs = self._counterparts(entries, ours, their_text)
            if theirs is not None:
                keys.append(Key(ours, theirs, tuple(map(self._kind, ours))))
        return keys

    def found(self, entries: pl.DataFrame) -> list[Key]:
        """Every key that names a person, or else the postcodes of a list that holds nothing else."""
        shared = match_columns(entries.columns, self._prospects.columns)
        if entries.width == 1 and shared:
            (ours,) = shared
            if self._stands_alone(ours):
                return [Key((ours,), (shared[ours],), (self._kind(ours),)), *self._contact_keys(entries)]
        keys = [*self._id_keys(entries, shared), *self._contact_keys(entries), *self._postal_keys(entries, shared)]
        if not keys and len(shared) == 1:
            (ours,) = shared
            if not roles.is_postcode(ours) and self._distinct_share(ours) >= _DISTINCT:
                return [Key((ours,), (shared[ours],), (self._kind(ours),), guessed=True)]
        return keys

    def hint(self, entries: pl.DataFrame) -> str:
        shared = match_columns(entries.columns, self._prospects.columns)
        if entries.width == 1 and shared and not self.found(entries):
            (ours,) = shared
            return f"It has only {ours!r}, which many people share. To remove them all, pass --suppress-on {ours!r}."
        example = f"{self._id or self._prospects.columns[0]}={entries.columns[0]}"
        return f"It has {listed(entries.columns)}. Say what to match, as in --suppress-on {example!r}."

    def _stands_alone(self, ours: str) -> bool:
        """Whether a list of nothing but this column can be matched on it unasked."""
        kind = self._kind(ours)
        if kind in (Kind.EMAIL, Kind.PHONE):  # These have their own keys, which see through placeholders.
            return False
        if ours == self._id or kind is Kind.POSTCODE:
            return True
        may_repeat = roles.is_person_id(ours) or roles.is_address(ours)
        return self._distinct_share(ours) >= (_DISTINCT_IDS if may_repeat else _DISTINCT)

    def _kind(self, ours: str) -> Kind:
        if ours == self._id:
            return Kind.ID
        kind = kind_of(ours)
        return Kind.TEXT if kind is Kind.EMAIL and not _has_emails(self._prospects[ours], empty=True) else kind

    def _counterparts(self, entries: pl.DataFrame, ours: tuple[str, ...], typed: str) -> tuple[str, ...] | None:
        names = list(ours)
        if typed:
            names = [typed] if len(ours) == 1 else [part.strip() for part in typed.split("+")]
        found = [_by_name_or_position(entries.columns, name) for name in names]
        if None not in found and len(found) == len(ours):
            return tuple(map(str, found))
        if typed or len(ours) > 1:
            return None
        kind = self._kind(ours[0])
        if entries.width == 1:
            is_another = bool(match_columns(entries.columns, self._prospects.columns))
            return None if is_another else (entries.columns[0],)
        alike = [name for name in entries.columns if kind_of(name) is kind and kind is not Kind.TEXT]
        return (alike[0],) if len(alike) == 1 else None

    def _id_keys(self, entries: pl.DataFrame, shared: dict[str, str]) -> Iterator[Key]:
        for ours, theirs in shared.items():
            if ours == self._id:
                yield Key((ours,), (theirs,), (Kind.ID,))
            elif self._is_another_id(ours):
                yield Key((ours,), (theirs,), (Kind.ID,), guessed=True)
        if self._id is None or self._id in shared:
            return
        others = [name for name in entries.columns if name not in shared.values()]
        if entries.width == 1 and others:  # A bare list, or one whose header we do not know.
            says_otherwise = any(is_it(others[0]) for is_it in (roles.is_phone, roles.is_postcode, roles.is_name))
            candidates = [] if says_otherwise and "@" not in others[0] else others
        else:
            candidates = list(filter(roles.is_person_id, others))
        if len(candidates) == 1:
            yield Key((self._id,), (candidates[0],), (Kind.ID,))

    def _is_another_id(self, name: str) -> bool:
        """Beside the customer's ID, an `id` may only number the rows, and a `region_id` is shared by a crowd."""
        if roles.is_person_id(name):
            return self._distinct_share(name) >= _DISTINCT_IDS
        return self._id is None and roles.is_id(name) and self._distinct_share(name) >= _DISTINCT

    def _contact_keys(self, entries: pl.DataFrame) -> Iterator[Key]:
        ours = [column.name for column in self._prospects if _has_emails(column, empty=roles.is_email(column.name))]
        theirs = [column.name for column in entries if _has_emails(column, empty=roles.is_email(column.name))]
        for our_name, their_name in itertools.product(ours, theirs):
            yield Key((our_name,), (their_name,), (Kind.EMAIL,), guessed=True)
        phones = (filter(roles.is_phone, frame.columns) for frame in (self._prospects, entries))
        for our_name, their_name in itertools.product(*phones):
            yield Key((our_name,), (their_name,), (Kind.PHONE,), guessed=True)

    def _postal_keys(self, entries: pl.DataFrame, shared: dict[str, str]) -> Iterator[Key]:
        """A name at a postcode or an address. If the list has no names, it means everyone at the address."""
        names = list(filter(roles.is_name, shared))
        addresses = list(filter(roles.is_address, shared))[:1]
        postcodes = [list(filter(roles.is_postcode, frame.columns)) for frame in (self._prospects, entries)]
        pairs = dict(shared)
        if len(postcodes[0]) == len(postcodes[1]) == 1:
            pairs[postcodes[0][0]] = postcodes[1][0]
        postcode = list(filter(roles.is_postcode, pairs))[:1]
        choices = [(names, postcode), (names, addresses)] if names else [(addresses, postcode)]
        for who, where in choices:
            if who and where:
                ours = (*who, *where)
                yield Key(ours, tuple(pairs[name] for name in ours), tuple(map(self._kind, ours)), guessed=True)

    def _distinct_share(self, name: str) -> float:
        filled = cells.category_keys(self._prospects[name]).drop_nulls()
        return filled.n_unique() / max(len(filled), 1)


def _by_name_or_position(columns: Sequence[str], name: str) -> str | None:
    by_position = {str(position): column for position, column in enumerate(columns, 1)}
    return optional_column(columns, name) or by_position.get(name.strip())


def _has_emails(column: pl.Series, empty: bool) -> bool:
    """`empty` is the answer for a column with nothing in it."""
    text = cells.as_text(column).drop_nulls()
    return bool(text.str.contains(rf"^\s*{EMAIL_ADDRESS}\s*$|<{EMAIL_ADDRESS}>").any()) if len(text) else empty
