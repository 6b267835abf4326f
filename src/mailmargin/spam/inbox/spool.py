"""Many byte strings, kept out of memory in a temporary file that has no name and ends with the process."""

import mmap
import tempfile
from array import array
from collections.abc import Iterable, Sequence


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._file.write(b"\0")  # An empty file cannot be mapped.
        self._edges = array("q", [1])
        self._mapped: mmap.mmap | None = None

    def extend(self, pieces: Sequence[bytes]) -> None:
        self._unmap()
        self._file.write(b"".join(pieces))
        self._file.flush()
        for piece in pieces:
            self._edges.append(self._edges[-1] + len(piece))

    def read(self, numbers: Iterable[int]) -> list[bytes]:
        stored, edges = self._map(), self._edges
        return [stored[edges[number] : edges[number + 1]] for number in numbers]

    def holding(self, needle: bytes, numbers: Iterable[int]) -> list[int]:
        """Those of `numbers` whose strings hold `needle`."""
        find, edges = self._map().find, self._edges
        return [number for number in numbers if find(needle, edges[number], edges[number + 1]) >= 0]

    def close(self) -> None:
        self._unmap()
        self._file.close()

    def _map(self) -> mmap.mmap:
        if self._mapped is None:
            self._mapped = mmap.mmap(self._file.fileno(), self._edges[-1], access=mmap.ACCESS_READ)
        return self._mapped

    def _unmap(self) -> None:
        if self._mapped is not None:
            self._mapped.close()
            self._mapped = None
