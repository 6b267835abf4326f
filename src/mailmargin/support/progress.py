"""Progress bars on standard error. They appear only inside `shown()`, and only on a terminal."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_wanted: ContextVar[bool] = ContextVar("progress_wanted", default=False)
_display: ContextVar["Progress | None"] = ContextVar("progress_display", default=None)


class Task:
    """One bar. Without a display its methods do nothing."""

    def __init__(self, display: "Progress | None", description: str, total: float | None) -> None:
        self._bar = (display, display.add_task(description, total=total, detail="")) if display is not None else None

    def advance(self, steps: float = 1) -> None:
        if self._bar:
            display, bar = self._bar
            display.advance(bar, steps)

    def update(self, completed: float | None = None, *, total: float | None = None, detail: str = "") -> None:
        if self._bar:
            display, bar = self._bar
            display.update(bar, completed=completed, total=total, detail=detail)

    def close(self) -> None:
        if self._bar:
            display, bar = self._bar
            display.remove_task(bar)


@contextmanager
def shown(wanted: bool = True) -> Iterator[None]:
    """Draw (or, with False, hide) the bars of the work done in this block, in this thread."""
    token = _wanted.set(wanted and _on_terminal())
    try:
        yield
    finally:
        _wanted.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Task]:
    """A bar for the length of the block; it pulses when the total is unknown. Bars may nest."""
    with _shared_display() as display:
        bar = Task(display, description, total)
        try:
            yield bar
        finally:
            bar.close()


def track(items: Iterable[T], description: str, total: float | None = None) -> Iterator[T]:
    """Yield `items`, advancing a bar after each."""
    with task(description, len(items) if total is None and isinstance(items, Sized) else total) as bar:
        for item in items:
            yield item
            bar.advance()


def announce(message: str) -> None:
    """Explain a pause: always to the log, and also to a person at a terminal or in a notebook."""
    logging.getLogger("mailmargin").info(message)
    if (display := _display.get()) is not None:
        display.console.print(message, markup=False, highlight=False)
    elif _on_terminal() or "ipykernel" in sys.modules:
        print(message, file=sys.stderr, flush=True)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def _shared_display() -> Iterator["Progress | None"]:
    if not _wanted.get():
        yield None
    elif (running := _display.get()) is not None:
        yield running
    else:
        from rich import progress
        from rich.console import Console

        display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[detail]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        _display.set(display)
        try:
            with display:
                yield display
        finally:
            _display.set(None)
