"""The rows on each page of a damaged SQLite file, whichever table or index they belong to.

SQLite reaches a row from the list of tables on the first page, through a tree of pages, so one bad page can hide all
the rest. Here a copy of the file is given a new first page, which names each other page in turn as a table of its own.
The store overwrites what it deletes, so no forgotten lesson comes back this way.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from mailmargin.spam.store.sqlite_file import PAGE_BYTES, log_of

_COLUMNS = ", ".join(f"c{number}" for number in range(12))  # More than any table has. SQLite fills the rest with NULL.
_TABLE = f"CREATE TABLE page ({_COLUMNS})"
_INDEX = f"CREATE TABLE page ({_COLUMNS}, PRIMARY KEY ({_COLUMNS})) WITHOUT ROWID"

# By a page's first byte: a table's leaf, an index's leaf, and an index's inner page, which holds entries too.
_LAYOUTS = {0x0D: _TABLE, 0x0A: _INDEX, 0x02: _INDEX}
_PAGE_COUNT = slice(28, 32)  # In the file's header. Zero makes SQLite go by the file's length.


def rows_on_pages(path: Path, scratch: Path) -> Iterator[tuple]:
    """Each row that can be read, without its trailing NULLs. A row may come twice. `scratch` is a private folder."""
    copy = _copy_with_log_applied(path, scratch)
    with copy.open("r+b", buffering=0) as file:
        pages = (file.seek(0, 2) + PAGE_BYTES - 1) // PAGE_BYTES
        file.truncate(pages * PAGE_BYTES)
        for page in range(2, pages + 1):
            file.seek((page - 1) * PAGE_BYTES)
            layout = _LAYOUTS.get(file.read(1)[0])
            if layout is not None:
                file.seek(0)
                file.write(_first_page(layout, page))
                yield from _rows(copy)


def _copy_with_log_applied(path: Path, scratch: Path) -> Path:
    copy = Path(shutil.copyfile(path, scratch / "pages.sqlite"))
    with suppress(FileNotFoundError, sqlite3.Error):
        shutil.copyfile(log_of(path), log_of(copy))
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # It lets SQLite open a file that was cut short.
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return copy


def _first_page(layout: str, root: int) -> bytearray:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as blank:
        blank.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        blank.execute(layout)
        blank.execute("PRAGMA writable_schema = ON")
        blank.execute("UPDATE sqlite_master SET rootpage = ?", (root,))
        page = bytearray(blank.serialize()[:PAGE_BYTES])
    page[_PAGE_COUNT] = bytes(4)
    return page


def _rows(copy: Path) -> Iterator[tuple]:
    address = f"{copy.absolute().as_uri()}?immutable=1"
    with closing(sqlite3.connect(address, uri=True)) as connection, suppress(sqlite3.Error):
        connection.text_factory = lambda text: text.decode(errors="replace")
        for row in connection.execute("SELECT * FROM page"):
            length = max((at + 1 for at, value in enumerate(row) if value is not None), default=0)
            yield row[:length]
