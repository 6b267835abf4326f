"""The daemon's log. Of a message it holds only the Message-ID, and a flood of bad requests cannot fill a disk."""

import logging
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from mailmargin.support.text import printable

log = logging.getLogger("mailmargin.serve")

_QUIET_SECONDS = 10  # Between two warnings from one place in the code.
_LOGGED_FRAMES = 4  # The innermost frames of an exception, which fit on one line.


@contextmanager
def logged_to_stderr(verbose: bool) -> Iterator[None]:
    """Without timestamps, which the journal and syslog add. `verbose` adds a line for each verdict and lesson."""
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter())
    handler.addFilter(Throttle())
    ours = logging.getLogger("mailmargin")
    logging.root.addHandler(handler)  # At the root, so that Uvicorn's and asyncio's records pass the formatter too.
    ours.setLevel(logging.DEBUG if verbose else logging.INFO)
    try:
        yield
    finally:
        ours.setLevel(logging.NOTSET)
        logging.root.removeHandler(handler)


class SafeFormatter(logging.Formatter):
    """One line a record. An exception's own words may quote a message, so only its type and place are written."""

    def format(self, record: logging.LogRecord) -> str:
        line = record.getMessage().strip()
        if record.exc_info and (error := record.exc_info[1]) is not None:
            frames = traceback.extract_tb(error.__traceback__)[-_LOGGED_FRAMES:]
            places = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
            line = line.partition("\n")[0] + f" ({type(error).__name__} at {places})"
        if skipped := getattr(record, "skipped", 0):
            line += f" ({skipped} more like this were not logged)"
        return printable(line)


class Throttle(logging.Filter):
    """Lets each place in the code warn at most once in ten seconds, and counts what it holds back."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}
        self._skipped: Counter[tuple[str, int]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or log.isEnabledFor(logging.DEBUG):
            return True
        place = (record.pathname, record.lineno)
        now = time.monotonic()
        if now < self._quiet_until.get(place, 0):
            self._skipped[place] += 1
            return False
        self._quiet_until[place] = now + _QUIET_SECONDS
        record.skipped = self._skipped.pop(place, 0)
        return True
