"""Columns of a kernel matrix that are computed when they are asked for, with or without a cache of their rows."""

from typing import Any

import numpy as np

from mailmargin.support.threads import Threads
from mailmargin.svm.compute import stored
from mailmargin.svm.compute.devices import DeviceSources
from mailmargin.svm.compute.simd import aligned_empty

# Laying a block out costs about as much as computing this many of its rows.
_LAYOUT_ROWS = 200


class ComputedColumns:
    keeps_values = False

    def __init__(self, sources: DeviceSources, targets: np.ndarray, threads: Threads) -> None:
        self._sources = sources
        self._targets = targets
        self._threads = threads
        self._all_targets: Any = None

    def block(self, places: np.ndarray) -> np.ndarray:
        rows = self._targets[places]
        return self._laid_out(rows).values(self._sources, rows)

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        return self._panels.product(self._sources, sources, weights.reshape(-1, 1))[0]

    @property
    def _panels(self) -> Any:
        if self._all_targets is None:  # Python 3.11's cached_property would make every other thread wait.
            self._all_targets = self._laid_out(self._targets)
        return self._all_targets

    def _laid_out(self, rows: np.ndarray) -> Any:
        return self._sources.panels(self._sources.packed, rows, self._threads)


class CachedColumns(ComputedColumns):
    """Keeps the rows of free variables, which return round after round.

    A row that reaches a bound gives up its slot at once: touching fresh memory can cost more than the kernel does.
    When every slot is taken, the least recently used make way.
    """

    keeps_values = True

    def __init__(self, sources: DeviceSources, targets: np.ndarray, threads: Threads, slots: int) -> None:
        super().__init__(sources, targets, threads)
        self._kept = aligned_empty((slots, self._panels.padded), self._panels.dtype)
        # -1 is no slot, and no owner. The spare entry at the end takes what is written for the row -1.
        self._slot_of = np.full(len(sources.packed.table) + 1, -1)
        self._owner = np.full(slots, -1)
        self._last_used = np.zeros(slots, np.int64)
        self._clock = 0
        self._newcomers = targets[:0]  # The rows of the last block that were not in the cache.
        self._idle_share = 1.0  # The share of those whose coefficients then did not move.

    def block(self, places: np.ndarray) -> np.ndarray:
        rows = self._targets[places]
        slots = self._touch(rows)
        self._newcomers = new = rows[slots < 0]
        # Whole rows spare the block its own layout and values, but are wasted on the rows that then do not move.
        wasted_on_whole_rows = self._idle_share * len(new) * len(self._targets)
        if len(new) and wasted_on_whole_rows < len(rows) * (len(new) + _LAYOUT_ROWS):
            slots[slots < 0] = admitted = self._admit(new, np.ones(len(new), bool))
            self._keep(self._panels, new[admitted >= 0], admitted[admitted >= 0], self._kept)
        if len(missing := np.flatnonzero(slots < 0)):
            panels = self._laid_out(rows)
            block = aligned_empty((len(rows), panels.padded), panels.dtype)
            self._keep(panels, rows[missing], missing, block)
        else:
            block = np.empty((len(rows), len(rows)), self._kept.dtype)
        stored.gather(self._kept, slots, places, block, self._threads)
        return block

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        if len(self._newcomers):
            self._idle_share = 1 - len(np.intersect1d(self._newcomers, sources, True)) / len(self._newcomers)
        slots = self._touch(sources)
        found = slots >= 0
        if found.all():
            sums = np.zeros(len(self._targets))
        else:
            new = sources[~found]
            admitted = self._admit(new, returning[~found])
            sums = self._panels.product(self._sources, new, weights[~found].reshape(-1, 1), admitted, self._kept)[0]
        leaving = found & ~returning
        self._slot_of[sources[leaving]] = -1
        self._owner[slots[leaving]] = -1
        self._last_used[slots[leaving]] = 0
        stored.add_rows(self._kept, slots[found], weights[found], sums, self._threads)
        return sums

    def _keep(self, panels: Any, rows: np.ndarray, slots: np.ndarray, kept: np.ndarray) -> None:
        """Compute `rows` against the panels, into `kept[slots]`."""
        panels.product(self._sources, rows, np.empty((len(rows), 0)), slots, kept)

    def _touch(self, rows: np.ndarray) -> np.ndarray:
        """The rows' slots, or -1. Until the next call, these slots are not given away."""
        self._clock += 1
        slots = self._slot_of[rows]
        self._last_used[slots[slots >= 0]] = self._clock
        return slots

    def _admit(self, sources: np.ndarray, returning: np.ndarray) -> np.ndarray:
        """A slot for each returning source while there are any to spare, else -1."""
        wanted = np.flatnonzero(returning)
        spare = np.flatnonzero(self._owner < 0)
        if len(spare) < len(wanted):
            spare = np.argsort(self._last_used, kind="stable")[: np.count_nonzero(self._last_used < self._clock)]
        spare = spare[: len(wanted)]
        wanted = wanted[: len(spare)]
        self._slot_of[self._owner[spare]] = -1
        self._slot_of[sources[wanted]] = spare
        self._owner[spare] = sources[wanted]
        self._last_used[spare] = self._clock
        slots = np.full(len(sources), -1)
        slots[wanted] = spare
        return slots
