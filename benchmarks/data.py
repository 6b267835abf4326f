"""The public data that tests and benchmarks read. It belongs to others, so it lives outside the project.

`MAILMARGIN_DATA` names the folder; docs/development.md gives its layout and sources.
"""

import functools
import gzip
import json
import os
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(os.environ.get("MAILMARGIN_DATA", Path(__file__).resolve().parents[2] / "shared"))
UNPACKED = Path(tempfile.gettempdir()) / f"mailmargin-corpora-{os.getuid()}"


class Unavailable(Exception):
    """Data or a peer program is missing. A test skips on it, and a benchmark says so and goes on."""


class MissingData(Unavailable):
    """A file of the public data is missing."""


def data_path(relative: str) -> Path:
    path = ROOT / relative
    if not path.exists():
        raise MissingData(f"needs {relative} in the folder that MAILMARGIN_DATA names")
    return path


def corpus_index(name: str) -> Path:
    """The index file of a mail corpus, unpacked on first use."""
    archive = data_path(f"data/mail/{name}.tar.xz")
    if not (UNPACKED / name).exists():
        UNPACKED.mkdir(mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=UNPACKED) as scratch, tarfile.open(archive) as packed:
            packed.extractall(scratch, filter="data")
            if not (UNPACKED / name).exists():  # Another process may have finished first.
                Path(scratch, name).rename(UNPACKED / name)
    return UNPACKED / name / "index"


def corpus(name: str) -> list[tuple[str, Path]]:
    """("spam" or "ham", file) for each message, in delivery order."""
    index = corpus_index(name)
    return [(label, index.parent / file) for label, file in map(str.split, index.read_text().splitlines())]


def table(name: str) -> dict:
    """A response table's target, positive, id, drop and rivals' test_auc, with its `train` and `test` paths."""
    facts = json.loads(data_path("data/tables/datasets.json").read_text())[name]
    return facts | {part: data_path(f"data/tables/{name}/{part}.csv.gz") for part in ("train", "test")}


@functools.cache
def svm_set(name: str, part: str = "train", columns: int | None = None) -> tuple:
    """(CSR rows, labels) of a standard SVM benchmark set."""
    from sklearn.datasets import load_svmlight_file

    with gzip.open(data_path(f"data/libsvm/{name}/{part}.svm.gz")) as lines:
        return load_svmlight_file(lines, n_features=columns)
