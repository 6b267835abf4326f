"""Tables for the tree and rule learners, whose columns may be continuous, nominal or sets of words."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from mailmargin.learners.base import Learner
from mailmargin.support.errors import InputError

_WORD_SETS = (set, frozenset, list, tuple, np.ndarray)


class Attribute(NamedTuple):
    """What one test can ask about: a column, or one word of a column of word sets."""

    column: int
    levels: tuple | None = None  # Of a nominal column, whose cells become positions in this tuple.
    word: str | None = None


class Encoding(NamedTuple):
    """How a table becomes a sparse matrix with a column for each attribute. NaN stands for unknown."""

    width: int
    levels: dict[int, dict[Any, int]]
    words: dict[int, dict[Any, int]]

    def attributes(self) -> list[Attribute]:
        found: list[Attribute] = []
        for column in range(self.width):
            if column in self.words:
                found += [Attribute(column, word=word) for word in self.words[column]]
            else:
                found.append(Attribute(column, tuple(self.levels[column]) if column in self.levels else None))
        return found

    def level_counts(self) -> np.ndarray:
        """The number of levels of each attribute, or 0 where it is not nominal."""
        return np.array([len(attribute.levels or ()) for attribute in self.attributes()], dtype=np.int64)

    def encode(self, table: Any) -> sparse.csr_array:
        if self.levels or self.words or table.dtype.kind not in "biuf":
            table = table.tocsc() if sparse.issparse(table) else table
            table = sparse.hstack([self._encode_column(table, column) for column in range(self.width)])
        matrix = sparse.csr_array(table, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        assert_all_finite(matrix.data, allow_nan=True, input_name="X")
        return matrix

    def _encode_column(self, table: Any, column: int) -> sparse.coo_array:
        cells = _cells(table, column)
        if column in self.words:
            return _word_columns(cells.tolist(), self.words[column])
        if column in self.levels:
            cells = _codes(cells, self.levels[column])
        elif cells.dtype == object and not set(map(type, cells)) <= {int, float, bool, type(None)}:
            cells = np.where(list(map(_unknown, cells)), np.nan, cells)
        return sparse.coo_array(cells.astype(np.float64)[:, None])


class AttributeLearner(Learner):
    """Columns of text are nominal, as are those that `nominal` lists; cells that are sets or lists hold words."""

    nominal: Collection[int | str] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _encoded(self, X: Any, *, fitting: bool = False) -> sparse.csr_array:
        if not fitting:
            check_is_fitted(self)
        table = validate_data(
            self, _as_table(X), accept_sparse="csr", dtype=None, ensure_all_finite=False, reset=fitting
        )
        if fitting:
            self.encoding_ = _learn_encoding(table, {self._column_number(column) for column in self.nominal or ()})
        return self.encoding_.encode(table)

    def _column_names(self, given: Sequence[str] | None = None) -> list[str]:
        names = getattr(self, "feature_names_in_", None) if given is None else given
        if names is None:
            return [f"x{column}" for column in range(self.n_features_in_)]
        if len(names) != self.n_features_in_:
            raise InputError(f"{len(names)} names were given for {self.n_features_in_} columns. Give one for each.")
        return list(map(str, names))

    def _column_number(self, column: int | str) -> int:
        known = self._column_names() if isinstance(column, str) else range(self.n_features_in_)
        if column not in known:
            raise InputError(f"There is no column {column!r}. Give a name from the data frame, or a position from 0.")
        return known.index(column)  # type: ignore[arg-type]


def _as_table(X: Any) -> Any:
    """Keep each cell's own type, where NumPy would make text of mixed rows, and scikit-learn numbers of a frame."""
    for name, kind in zip(X.columns, X.dtypes, strict=True) if hasattr(X, "columns") else ():
        if str(kind).lower().startswith("date"):
            raise InputError(f"The column {name!r} holds dates. Turn them into numbers, such as days ago.")
    if hasattr(X, "select_dtypes") and X.select_dtypes(exclude=["number", "bool"]).shape[1]:
        return X.astype(object)
    if not isinstance(X, list) or not X:
        return X
    if isinstance(X[0], set | frozenset):
        return np.array(X, dtype=object)[:, None]
    return np.array(X, dtype=object)


def _learn_encoding(table: Any, nominal: set[int]) -> Encoding:
    encoding = Encoding(table.shape[1], {}, {})
    for column in sorted(nominal) if table.dtype.kind in "biuf" else range(encoding.width):
        cells = _cells(table, column)
        cells = (cells if cells.dtype == object else np.unique(cells)).tolist()
        kinds = set(map(type, cells))
        if any(issubclass(kind, _WORD_SETS) for kind in kinds):
            encoding.words[column] = _numbered(set().union(*map(_words, cells)))
        elif column in nominal or any(issubclass(kind, str) for kind in kinds):
            encoding.levels[column] = _numbered({cell for cell in set(cells) if not _unknown(cell)})
    return encoding


def _numbered(values: set) -> dict[Any, int]:
    ordered = sorted(values, key=lambda value: (0, value) if isinstance(value, int | float) else (1, str(value)))
    return {value: number for number, value in enumerate(ordered)}


def _cells(table: Any, column: int) -> np.ndarray:
    return table[:, [column]].toarray()[:, 0] if sparse.issparse(table) else table[:, column]


def _codes(cells: np.ndarray, numbers: dict[Any, int]) -> np.ndarray:
    distinct, positions = (cells, slice(None)) if cells.dtype == object else np.unique(cells, return_inverse=True)
    return np.array([numbers.get(cell, np.nan) for cell in distinct.tolist()], dtype=np.float64)[positions]


def _unknown(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell) or type(cell).__name__ == "NAType"


def _words(cell: Any) -> set:
    if _unknown(cell):
        return set()
    if not isinstance(cell, _WORD_SETS):
        raise InputError(f"{cell!r} stands in a column of word sets. Make every cell of that column a set or a list.")
    return set(cell)


def _word_columns(cells: list, numbers: dict[Any, int]) -> sparse.coo_array:
    found = [(row, numbers[word]) for row, cell in enumerate(cells) for word in _words(cell) if word in numbers]
    rows, columns = np.array(found, dtype=np.int64).reshape(-1, 2).T
    return sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape=(len(cells), len(numbers)))
