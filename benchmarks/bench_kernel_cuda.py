"""The whole mailing on a GPU. With --full it is also solved on the CPU, and the answers are compared."""

from collections.abc import Iterator

import numpy as np

from benchmarks.data import Unavailable
from benchmarks.harness import print_table, timed
from benchmarks.kernel_problems import Problem, rare_responders
from mailmargin.support.errors import MailmarginError
from mailmargin.svm import SVC
from mailmargin.svm.compute.devices import check_device


def device_rows(task: Problem, full: bool) -> Iterator[list[str]]:
    first = None
    runs = [("cuda, first fit of the process", "cuda", 1), ("cuda", "cuda", 3), *[("cpu", "cpu", 1)] * full]
    for name, device, repeats in runs:
        model = SVC(device=device, **task.parameters)
        fit, _ = timed(lambda model=model: model.fit(task.rows, task.labels), repeats)
        predict, margins = timed(lambda model=model: model.decision_function(task.test_rows))
        first = margins if first is None else first
        yield [name, f"{fit:.2f}", f"{predict:.2f}", f"{len(model.support_):,}", f"{np.abs(margins - first).max():.4f}"]


def run(full: bool) -> None:
    try:
        check_device("cuda")
    except MailmarginError as error:
        raise Unavailable("needs CuPy and a CUDA device") from error
    headers = ["Device", "Fit", "Predict 100,000", "Support vectors", "Largest margin difference"]
    print_table("250,994 x 577, seconds", headers, device_rows(rare_responders(), full))
