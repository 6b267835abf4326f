"""LIBSVM's model file. The format is LIBSVM's own, so it has no version of ours."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.ranking.calibration import Sigmoid
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.libsvm.lines import Lines
from mailmargin.svm.libsvm.parsing import parse_lines, read_text
from mailmargin.svm.libsvm.writing import format_lines
from mailmargin.svm.machines import KINDS, Machine
from mailmargin.svm.pairwise import MAX_CLASSES

# What a one-class model predicts: for a row inside its region, and for one outside.
INSIDE_AND_OUTSIDE = np.array([1, -1])
# Significant digits of a support vector's values. LIBSVM writes 8, which moves the margins of unscaled data.
_VALUE_DIGITS = 12
_KERNEL_WORDS = {
    "linear": "linear",
    "poly": "polynomial",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
_KERNEL_PARAMETERS = {"poly": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}


class Model(NamedTuple):
    kind: str
    kernel: Kernel
    labels: np.ndarray  # Empty in regression.
    counts: np.ndarray  # Support vectors of each label. A model with no classes has them all in the first of two.
    intercepts: np.ndarray  # For each pair of labels: minus LIBSVM's rho.
    vectors: Lines  # The heads are the coefficients.
    sigmoids: Sequence[Sigmoid] = ()  # For each pair, or none: minus LIBSVM's probA and probB.
    laplace_scale: float | None = None  # A regression's probA: the scale of its errors.

    @property
    def regresses(self) -> bool:
        return Machine(self.kind).regresses


def format_model(model: Model) -> Iterator[bytes]:
    kernel = model.kernel
    numbers: dict[str, object] = {name: getattr(kernel, name) for name in _KERNEL_PARAMETERS.get(kernel.name, ())}
    numbers |= {"nr_class": len(model.counts), "total_sv": model.counts.sum(), "rho": 0 - model.intercepts}
    if Machine(model.kind).classifies:
        numbers["label"] = model.labels
        if model.sigmoids:
            numbers["probA"], numbers["probB"] = -np.array(model.sigmoids).T
        numbers["nr_sv"] = model.counts
    elif model.laplace_scale is not None:
        numbers["probA"] = model.laplace_scale
    lines = [f"svm_type {model.kind}", f"kernel_type {_KERNEL_WORDS[kernel.name]}"]
    lines += [" ".join([name, *(f"{n:.17g}" for n in np.ravel(np.asarray(row)))]) for name, row in numbers.items()]
    yield "\n".join([*lines, "SV\n"]).encode()
    yield from format_lines(model.vectors, _VALUE_DIGITS)


def read_model(path: StrPath) -> Model:
    text = read_text(path)
    if text.startswith(b"solver_type"):
        raise InputError(f"{path} is a LIBLINEAR model. Train one with: mailmargin svm train -t 0")
    marker = re.search(rb"\nSV[ \t]*(\n|$)", text)
    if not marker:
        raise InputError(f"{path} is not a LIBSVM model. The order is: TEST_FILE MODEL_FILE OUTPUT_FILE")
    header = _Header(text[: marker.start()].decode(errors="replace"), path)
    if (kind := header.word("svm_type")) not in KINDS:
        raise header.damaged(f"its svm_type is none of {', '.join(KINDS)}")

    machine = Machine(kind)
    total = header.whole("total_sv", 1, 0)[0]
    labels = np.empty(0, np.int64) if machine.regresses else INSIDE_AND_OUTSIDE
    counts = np.array([total, 0])
    if machine.classifies:
        class_count = int(header.whole("nr_class", 1, 1, MAX_CLASSES)[0])
        labels = header.whole("label", class_count, -(2**31))
        counts = header.whole("nr_sv", class_count, 0)
    vectors = parse_lines(text, max(1, len(counts) - 1), path, marker.end())
    if not len(vectors.heads) == counts.sum() == total:
        raise header.damaged(f"it holds {len(vectors.heads):,} support vectors, and its header says otherwise")
    if len(vectors.heads) and not text.endswith((b"\n", b" ")):
        raise header.damaged("its last line is cut short")

    pairs = len(counts) * (len(counts) - 1) // 2
    model = Model(kind, _kernel(header), labels, counts, -header.numbers("rho", pairs), vectors)
    if "probA" in header.fields and machine.classifies:
        slopes = -header.numbers("probA", pairs)
        offsets = -header.numbers("probB", pairs)
        return model._replace(sigmoids=list(map(Sigmoid, slopes, offsets)))
    if "probA" in header.fields and machine.regresses:
        return model._replace(laplace_scale=float(header.numbers("probA", 1)[0]))
    return model


class _Header:
    def __init__(self, text: str, path: StrPath) -> None:
        self.path = path
        self.fields = {words[0]: words[1:] for words in map(str.split, text.splitlines()) if words}

    def damaged(self, how: str) -> InputError:
        return InputError(f"{self.path} is damaged: {how}. Copy it again, or train it again.")

    def word(self, name: str) -> str:
        return self._words(name, 1)[0]

    def numbers(self, name: str, count: int) -> np.ndarray:
        words = self._words(name, count)
        try:
            numbers = [float(word) for word in words]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            raise self.damaged(f"{name} holds NaN, infinity or text")
        return np.array(numbers)

    def whole(self, name: str, count: int, least: int, most: int = 2**31 - 1) -> np.ndarray:
        numbers = self.numbers(name, count)
        if (numbers % 1).any() or numbers.min() < least or numbers.max() > most:
            raise self.damaged(f"{name} must be whole, and from {least:,} to {most:,}")
        return numbers.astype(np.int64)

    def _words(self, name: str, count: int) -> list[str]:
        if name not in self.fields or len(self.fields[name]) != count:
            raise self.damaged(f"it needs a {name} line with {count} {'value' if count == 1 else 'values'}")
        return self.fields[name]


def _kernel(header: _Header) -> Kernel:
    name = next((name for name, word in _KERNEL_WORDS.items() if word == header.word("kernel_type")), None)
    if name is None:
        raise header.damaged(f"its kernel_type is none of {', '.join(_KERNEL_WORDS.values())}")
    wanted = _KERNEL_PARAMETERS.get(name, ())
    gamma = float(header.numbers("gamma", 1)[0]) if "gamma" in wanted else 1.0
    if gamma < 0:
        raise header.damaged("gamma is negative")
    degree = int(header.whole("degree", 1, 0)[0]) if "degree" in wanted else 3
    return Kernel(name, gamma, degree, float(header.numbers("coef0", 1)[0]) if "coef0" in wanted else 0.0)
