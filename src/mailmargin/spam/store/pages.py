"""The rows on each page of a damaged SQLite file, whichever table they belong to.

SQLite reaches a row from the list of tables on the first page, through a tree of pages, so one bad page can hide all
the rest. Here a copy of the file is given a new first page, which names each other page in turn as a table of its own.
The store overwrites what it deletes, so no forgotten lesson comes back this way.
"""

import math
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from mailmargin.spam.store.sqlite_file import PAGE_BYTES, log_of

# A damaged length can ask for more memory than there is, and SQLite's complaint can quote bytes that are not text.
DAMAGE = (sqlite3.Error, MemoryError, UnicodeError)

_COLUMNS = ", ".join(f"c{number}" for number in range(12))  # More than any table has. SQLite fills the rest with NULL.
_TABLE_LEAF = b"\x0d"  # The first byte of a page that holds rows.
_PAGE_COUNT = slice(28, 32)  # In the file's header. Zero makes SQLite go by the file's length.


def working_copy(path: Path, scratch: Path) -> Path:
    """A copy in the folder `scratch`, with the log's changes in it if they can be applied."""
    copy = Path(shutil.copyfile(path, scratch / "damaged.sqlite"))
    with suppress(FileNotFoundError, *DAMAGE):
        shutil.copyfile(log_of(path), log_of(copy))
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA writable_schema = ON")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return copy


def open_leniently(copy: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{copy.absolute().as_uri()}?immutable=1", uri=True)
    connection.text_factory = lambda text: text.decode(errors="replace")
    with suppress(*DAMAGE):
        connection.execute("PRAGMA writable_schema = ON")  # It lets SQLite open a file that was cut short.
    return connection


def rows_on_pages(copy: Path) -> Iterator[tuple]:
    """Each row that can be read, without its trailing NULLs. The first page of `copy` is overwritten."""
    with copy.open("r+b", buffering=0) as file:
        pages = math.ceil(copy.stat().st_size / PAGE_BYTES)
        file.truncate(pages * PAGE_BYTES)
        for page in range(2, pages + 1):
            file.seek((page - 1) * PAGE_BYTES)
            if file.read(1) == _TABLE_LEAF:
                file.seek(0)
                file.write(_first_page(copy.with_name("blank.sqlite"), root=page))
                yield from _rows(copy)


def _first_page(blank: Path, root: int) -> bytearray:
    """The first page of a database, made at `blank`, whose one table starts on the page `root`."""
    blank.unlink(missing_ok=True)
    with closing(sqlite3.connect(blank, isolation_level=None)) as connection:
        for setting in (f"page_size = {PAGE_BYTES}", "journal_mode = OFF", "synchronous = OFF", "writable_schema = ON"):
            connection.execute(f"PRAGMA {setting}")
        connection.execute(f"CREATE TABLE page ({_COLUMNS})")
        connection.execute("UPDATE sqlite_master SET rootpage = ?", (root,))
    page = bytearray(blank.read_bytes()[:PAGE_BYTES])
    page[_PAGE_COUNT] = bytes(4)
    return page


def _rows(copy: Path) -> Iterator[tuple]:
    """Each row is asked for alone, so that a bad one costs no other."""
    with closing(open_leniently(copy)) as connection, suppress(*DAMAGE):
        (count,) = connection.execute("SELECT count(*) FROM page").fetchone()
        for place in range(count):
            with suppress(*DAMAGE):
                row = list(connection.execute("SELECT * FROM page LIMIT 1 OFFSET ?", (place,)).fetchone() or ())
                while row and row[-1] is None:
                    row.pop()
                yield tuple(row)
