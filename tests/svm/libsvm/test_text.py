"""The compiled reader and writer against Python's own `float` and `%g`."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mailmargin.support.errors import InputError
from mailmargin.svm.libsvm import parsing
from mailmargin.svm.libsvm.lines import Lines, as_matrices
from mailmargin.svm.libsvm.parsing import parse_lines, read_data
from mailmargin.svm.libsvm.writing import format_lines

CLEAN = "+1 1:0.5 3:-2e-1\n-1\n1.0 0:.25 7:4.\n"


def listed(lines):
    return [part.tolist() for part in lines]


def awkward_numbers():
    random = np.random.default_rng(0)
    any_size = random.normal(size=3000) * 10.0 ** random.integers(-300, 300, 3000)
    ordinary = random.normal(size=10000) * 10.0 ** random.integers(-8, 15, 10000)
    ties = (random.integers(10**5, 10**6, 3000) + 0.5) / 10.0 ** random.integers(0, 9, 3000)
    powers = 10.0 ** np.arange(-25, 25)
    edges = [0, 5e-324, 1.7976931348623157e308, 999999.5, 0.00009999995, 2.0**53]
    return np.concatenate([any_size, ordinary, ties, powers, np.nextafter(powers, 0), edges])


@pytest.mark.parametrize("style", ["%r", "%g", "%.16g", "%.3f", "%+.20E"])
def test_reads_every_number_as_python_does(style):
    words = [style % number for number in awkward_numbers().tolist() if abs(number) < 1e308]
    lines = parse_lines("".join(f"{word} 1:{word}\n" for word in words).encode(), 1, "test")
    assert lines.values.tolist() == lines.heads[:, 0].tolist() == list(map(float, words))


@pytest.mark.parametrize("digits", [6, 12])
def test_writes_every_number_as_printf_does(digits):
    values = awkward_numbers()
    indices = np.linspace(0, 2**31 - 2, len(values)).astype(np.int32)
    lines = Lines(np.array([[0.1, -1], [2, 3]]), np.array([0, 0, len(values)]), indices, values)
    pairs = "".join(f"{index}:{value:.{digits}g} " for index, value in zip(indices, values, strict=True))
    assert b"".join(format_lines(lines, digits)).decode().split(" ") == f"{0.1:.17g} -1 \n2 3 {pairs}\n".split(" ")


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("clean", CLEAN.encode()),
        ("windows", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("unicode", CLEAN.encode("utf-16")),
        ("old-mac", CLEAN.replace("\n", "\r").encode()),
        ("tabs", CLEAN.replace(" ", " \t").rstrip().encode()),
        ("remarks", ("# Größe: 3\n\n" + CLEAN.replace("\n", "# 4:4\n  \n")).encode()),
        ("packed.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, saved):
    (tmp_path / name).write_bytes(saved)
    assert listed(read_data(tmp_path / name)) == [[[1], [-1], [1]], [0, 2, 2, 4], [1, 3, 0, 7], [0.5, -0.2, 0.25, 4]]


def test_chunks_join_up_and_keep_their_line_numbers(monkeypatch):
    whole = parse_lines(CLEAN.encode() * 50, 1, "test")
    monkeypatch.setattr(parsing, "_CHUNK_BYTES", 40)
    assert listed(parse_lines(CLEAN.encode() * 50, 1, "test")) == listed(whole)
    with pytest.raises(InputError, match="line 151,"):
        parse_lines(CLEAN.encode() * 50 + b"1 x", 1, "test")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 1:1", "line 2, at '1:1': indices must rise"),
        ("1 2:1 2:1", "indices must rise"),
        ("1 99999999999999999999999:1", "indices must rise"),
        ("1 1:NaN", "NaN and infinity"),
        ("-inf 1:1", "NaN and infinity"),
        ("1 1:1e999", "infinity"),
        ("1 1:0,5", "point in decimals"),
        ("1,0.5,3", "spaces between the pairs"),
        ("spam 1:1", "expected a number"),
        ("1:1 2:1", "expected a number"),
        ("1 0.5 3", "expected INDEX:VALUE"),
        ("1 1:", "expected INDEX:VALUE"),
        ("1 1:1e", "expected INDEX:VALUE"),
        ("1 -1:1", "expected INDEX:VALUE"),
    ],
)
def test_names_the_line_and_the_fault(line, message):
    with pytest.raises(InputError, match=message):
        parse_lines(f"1 1:1\n{line}\n".encode(), 1, "test")


@given(st.lists(st.text("0123456789+-.e: \n#", max_size=12), min_size=40, max_size=40), st.integers(1, 2))
def test_any_text_is_read_as_a_plain_reader_would_or_refused(texts, heads):
    for text in texts:
        try:
            rows = [words for line in text.split("\n") if (words := line.split("#")[0].split())]
            pairs = [[word.split(":") for word in words[heads:]] for words in rows]
            firsts = [[float(words[k]) for k in range(heads)] for words in rows]
            values = [float(value) for row in pairs for _, value in row]
            indices = [[int(index) if index.isdigit() else -1 for index, _ in row] for row in pairs]
            valid = all((np.diff([-1, *row, 2**31 - 1]) > 0).all() for row in indices)
            valid = valid and np.isfinite(np.append(firsts, values)).all()
        except (ValueError, IndexError):
            valid = False
        if valid:
            lines = parse_lines(text.encode(), heads, "test")
            assert (lines.heads.tolist(), lines.values.tolist()) == (firsts, values)
        else:
            with pytest.raises(InputError):
                parse_lines(text.encode(), heads, "test")


def test_huge_indices_cost_no_memory_and_wide_rows_stay_sparse():
    first, second = as_matrices(*(parse_lines(text, 1, "test") for text in (b"1 5:1 2000000000:2", b"1 9:3")))
    assert (first.tolist(), second.tolist()) == ([[0, 1, 0, 2]], [[0, 0, 3, 0]])
    diagonal = parse_lines("".join(f"1 {index}:1\n" for index in range(5000)).encode(), 1, "test")
    assert (as_matrices(diagonal)[0] != sparse.eye(5000)).nnz == 0
