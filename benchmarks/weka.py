"""Weka's learners on given folds, timed inside one Java process so that neither start-up nor parsing counts."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.data import Unavailable
from benchmarks.harness import program

JAR = Path("/usr/share/java/weka.jar")
J48, JRIP = "weka.classifiers.trees.J48", "weka.classifiers.rules.JRip"


class Folds(NamedTuple):
    seconds: list[float]  # To fit each fold.
    sizes: list[int]  # Leaves, or rules with the default.
    shares: np.ndarray  # Of class 1, for each row while it was held out.


def weka_folds(learner: str, X, truth: np.ndarray, folds: np.ndarray, nominal=(), options=()) -> Folds:
    """`nominal` columns hold codes from 0, and NaN is unknown. Rows of fold -1 are never held out."""
    program("javac")  # Java runs a source file only where its compiler is installed.
    if not JAR.exists():
        raise Unavailable("needs Debian's weka")
    with tempfile.TemporaryDirectory() as scratch:
        arff = Path(scratch, "rows.arff")
        arff.write_text(_arff(X, truth, folds, nominal))
        driver = Path(__file__).with_name("WekaFolds.java")
        printed = subprocess.check_output([program("java"), "-cp", JAR, driver, arff, learner, *options], text=True)
    lines, shares = [list(map(float, line.split())) for line in printed.splitlines()], np.full(len(truth), np.nan)
    for fold, line in enumerate(lines):
        shares[folds == fold] = line[2:]
    return Folds([line[0] for line in lines], [int(line[1]) for line in lines], shares)


def _arff(X, truth: np.ndarray, folds: np.ndarray, nominal) -> str:
    table = np.column_stack([X.toarray() if sparse.issparse(X) else X, truth, folds])
    lines = ["@relation rows"]
    for column, values in enumerate(table.T):
        coded = column in nominal or column == X.shape[1]
        kind = f"{{{','.join(map(str, range(int(np.nanmax(values)) + 1)))}}}" if coded else "numeric"
        lines.append(f"@attribute a{column} {kind}")
    row_format = ",".join(["%.17g"] * table.shape[1])
    return "\n".join([*lines, "@data", *((row_format % tuple(row)).replace("nan", "?") for row in table.tolist())])
