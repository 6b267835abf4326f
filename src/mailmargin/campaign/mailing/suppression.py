"""Do-not-mail lists. Each entry is used on every key that it has, or else is counted aloud as unused."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from mailmargin.campaign.columns import cells
from mailmargin.campaign.columns.identity import id_keys, look_rounded, refuse_rounded, rounded_error
from mailmargin.campaign.mailing.choosing_keys import Key, KeyChooser
from mailmargin.campaign.mailing.list_options import ListOptions
from mailmargin.campaign.mailing.match_keys import Kind, agree, joined_key, keys_of
from mailmargin.campaign.tables import Part, ReadOptions, Table, open_table
from mailmargin.campaign.tables.names import listed
from mailmargin.campaign.tables.source import EXCEL_DIGITS
from mailmargin.support.errors import InputError
from mailmargin.support.text import count

_LARGEST_HOUSEHOLD = 10  # Customers. An e-mail address or phone number that more of them share is a placeholder.


class Probe(NamedTuple):
    """One key of one list, as each batch of prospects is searched for it."""

    key: Key
    wanted: pl.Series  # The entries' loose keys.
    ignores_last_digits: bool  # The entries' long IDs all end in 0, so Excel may have rounded them.

    def candidates(self, prospects: pl.DataFrame) -> pl.DataFrame:
        """The `position` and keys of each row that may be on the list."""
        if missing := [name for name in self.key.ours if name not in prospects]:
            raise InputError(f"Part of the table lacks {listed(missing)}, on which a do-not-mail list is matched.")
        keys = _keys(prospects, self.key.ours, self.key.kinds, self.ignores_last_digits)
        return keys.with_row_index("position").filter(pl.col("loose").is_in(self.wanted.implode()))


class Matched(NamedTuple):
    rows: dict[Key, np.ndarray]  # For each key, the values of `row` that it removes.
    account: str
    warnings: list[str]


class DoNotMail(NamedTuple):
    """One file, or one sheet of a workbook."""

    name: str
    probes: list[Probe]
    entries: list[pl.DataFrame]  # For each probe: each `entry`'s number and keys.
    size: int  # In entries.

    def matched(self, candidates: Sequence[pl.DataFrame]) -> Matched:
        """From each probe's candidates among all the prospects, with their `row` and `person`."""
        rows = {}
        warnings = []
        for probe, entries, found in zip(self.probes, self.entries, candidates, strict=True):
            if probe.key.guessed:
                crowded = pl.col("person").n_unique().over("exact") > _LARGEST_HOUSEHOLD
                if len(placeholders := found.filter(crowded)["exact"].unique().sort()):
                    warnings.append(
                        f"{self.name} was not matched on {count(len(placeholders), 'value')} of {probe.key} that over "
                        f"{_LARGEST_HOUSEHOLD} prospects share, such as {placeholders[0].replace(chr(31), ' ')!r}. "
                        "To remove them all, name the key with --suppress-on."
                    )
                    found = found.filter(~crowded)
            rows[probe.key] = self._matches(probe, entries, found)
        removed = len(np.unique(np.concatenate(list(rows.values()))))
        used = [key for key, found in rows.items() if len(found)] or list(rows)
        keys = ", ".join(map(str, used))
        account = f"{self.name} matched {count(removed, 'row')} on {keys}, from {_entries(self.size)}."
        if self.size and not removed:
            warnings.append(f"{self.name} matched nobody on {keys}. If that is the wrong key, pass --suppress-on.")
        return Matched(rows, account, warnings)

    def _matches(self, probe: Probe, entries: pl.DataFrame, found: pl.DataFrame) -> np.ndarray:
        kind = probe.key.kinds[0] if len(probe.key.kinds) == 1 else Kind.TEXT
        distinct = entries.select("loose", theirs="exact").unique()
        pairs = found.join(distinct, on="loose")
        pairs = pairs.filter(agree(kind, pl.col("exact"), pl.col("theirs"), pl.col("theirs")))
        if probe.ignores_last_digits:
            near = pairs.filter(pl.col("exact") != pl.col("theirs"))["theirs"]
            if look_rounded(near):
                raise rounded_error(self.name, probe.key.theirs[0], near.str.extract(r"^[0-9]{16,}$", 0).max())
        return pairs["row"].to_numpy()


class Lists(NamedTuple):
    lists: list[DoNotMail]
    warnings: list[str]

    @property
    def probes(self) -> list[Probe]:
        return [probe for do_not_mail in self.lists for probe in do_not_mail.probes]


def read_lists(options: ListOptions, prospects: Table, head: pl.DataFrame, id_column: str | None) -> Lists:
    """`head` is the prospects' first rows. Their --encoding serves the lists too, as does a spare --sheet."""
    given = prospects.parts[0].options
    reading = ReadOptions(
        sheet=options.suppress_sheet or (None if prospects.is_workbook else given.sheet),
        encoding=options.suppress_encoding or given.encoding,
        expected=(*head.columns, *(text.partition("=")[2] for text in options.suppress_on)),
        every_row=True,
    )
    chooser = KeyChooser(head, id_column)
    ids_are_emails = id_column is not None and cells.as_text(head[id_column]).str.contains("@").any()
    read = Lists([], [])
    for path in options.suppress:
        table = open_table(path, reading)
        usable = []
        unusable = []
        for name, parts in _sheets(table, read.warnings):
            entries, counted = _read_entries(parts, head.columns)
            read.warnings.extend(note for part in parts for note in part.notes)
            keys = chooser.named(entries, options.suppress_on) if options.suppress_on else chooser.found(entries)
            do_not_mail = _keyed(name, entries, counted, keys, bool(ids_are_emails))
            unused = _unused(do_not_mail)
            if not keys or (counted and len(unused) == counted):
                unusable.append((name, counted, chooser.hint(entries)))
                continue
            usable.append(do_not_mail)
            if len(unused):
                read.warnings.append(
                    f"Not used: {_entries(len(unused))} of {name}, with nothing to match on "
                    f"{', '.join(map(str, keys))}. The first is entry {unused[0] + 1:,}. Those people may be mailed."
                )
        if not usable:
            raise InputError(f"Cannot tell which prospects {unusable[0][0]} means. {unusable[0][2]}")
        read.lists.extend(usable)
        read.warnings.extend(f"Not used: all {_entries(rows)} of {name}. {hint}" for name, rows, hint in unusable)
    return read


def _sheets(table: Table, warnings: list[str]) -> Iterator[tuple[str, list[Part]]]:
    """Each sheet of a workbook is a list of its own."""
    if not table.is_workbook:
        yield str(table.path), table.parts
        return
    from mailmargin.campaign.tables.excel import Workbook

    book = table.parts[0]
    assert isinstance(book, Workbook)
    filled = book.filled_sheets()
    chosen = [sheet for sheet in book.chosen_sheets() if sheet in filled]
    if not chosen:
        raise InputError(f"{table.path} has no data in {', '.join(book.chosen_sheets())}. Name another file or sheet.")
    if skipped := [sheet for sheet in filled if sheet not in chosen]:
        warnings.append(f"Not used: sheet {listed(skipped)} of {table.path}. Unless one is named, all sheets are used.")
    for sheet in chosen:
        name = f"{table.path} (sheet {sheet!r})" if len(filled) > 1 else str(table.path)
        yield name, [Workbook(Path(book.path), replace(book.options, sheet=sheet))]


def _read_entries(parts: Sequence[Part], known: Sequence[str]) -> tuple[pl.DataFrame, int]:
    """The list as text, and how many of its first rows are entries.

    Below them come the header, titles and footers, which are matched too: in a bare list they are entries.
    """
    batches = [pl.DataFrame(map(cells.as_text, batch)) for part in parts for batch in part.batches()]
    rows = pl.concat(batches, how="diagonal")
    aside = [[line.get(name) or None for name in rows.columns] for part in parts for line in part.set_aside]
    lines = pl.DataFrame(aside, rows.schema, orient="row")
    lines = lines.filter(pl.any_horizontal(pl.all().str.contains("[0-9@]")) | (rows.width == 1))
    is_bare = rows.width == 1 and rows.columns[0] not in known and lines.to_series().str.contains("[0-9@]").any()
    return pl.concat([rows, lines]), rows.height + (lines.height if is_bare else 0)


def _keyed(name: str, entries: pl.DataFrame, counted: int, keys: Sequence[Key], ids_are_emails: bool) -> DoNotMail:
    do_not_mail = DoNotMail(name, [], [], counted)
    for key in keys:
        for column, kind in zip(key.theirs, key.kinds, strict=True):
            if kind in (Kind.ID, Kind.PHONE):
                refuse_rounded(entries[column], name)
        is_id = key.kinds == (Kind.ID,)
        suspect = is_id and look_rounded(id_keys(entries[key.theirs[0]]))
        keyed = _keys(entries, key.theirs, key.kinds, suspect).with_row_index("entry").drop_nulls()
        if is_id and not ids_are_emails:
            keyed = keyed.filter(~pl.col("exact").str.contains("@"))
        do_not_mail.probes.append(Probe(key, keyed["loose"].unique(), suspect))
        do_not_mail.entries.append(keyed)
    return do_not_mail


def _keys(frame: pl.DataFrame, columns: Sequence[str], kinds: Sequence[Kind], shortened: bool) -> pl.DataFrame:
    if len(columns) > 1:
        joined = joined_key(frame, columns, kinds, fewest_parts=len(columns))
        return pl.DataFrame({"exact": joined, "loose": joined})
    keys = keys_of(frame[columns[0]], kinds[0])
    if shortened:  # Rounding may also have raised the last digit that Excel keeps.
        return keys.with_columns(pl.col("loose").str.replace(f"^([0-9]{{{EXCEL_DIGITS - 1}}})[0-9]{{2,}}$", "${1}…"))
    return keys


def _unused(do_not_mail: DoNotMail) -> np.ndarray:
    """The positions of the entries that have no key."""
    used = np.concatenate([np.zeros(0, np.uint32), *(keyed["entry"].to_numpy() for keyed in do_not_mail.entries)])
    return np.setdiff1d(np.arange(do_not_mail.size), used)


def _entries(number: int) -> str:
    return f"{number:,} {'entry' if number == 1 else 'entries'}"
