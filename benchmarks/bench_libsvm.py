"""`mailmargin svm` beside LIBSVM's programs, as whole commands: start-up, reading and writing included."""

import gzip
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.data import data_path
from benchmarks.harness import MAILMARGIN, print_table, program, timed_command


def unpack(name, part, copies=1):
    file = Path(f"{name}.{part}" if copies == 1 else f"{name}.{part}.x{copies}")
    file.write_bytes(gzip.decompress(data_path(f"data/libsvm/{name}/{part}.svm.gz").read_bytes()) * copies)
    return file


def commands(full):
    """(tool, words), in an order that trains each model before it is used."""
    heart, guide = unpack("heart_scale", "train"), unpack("svmguide1", "train")
    train, test = unpack("ijcnn1", "train"), unpack("ijcnn1", "test")
    yield "scale", [heart]
    yield "scale", [test]
    yield "scale", [unpack("ijcnn1", "test", 8)]
    yield "train", ["-q", heart, "model"]
    yield "predict", [heart, "model", "out"]
    yield "train", ["-q", "-c", 32, "-g", 2, train, "model"]
    yield "predict", [test, "model", "out"]
    scaled = guide.with_suffix(".scaled")
    scaled.write_bytes(timed_command([program("svm-scale"), guide])[1])
    yield (
        "grid",
        ["-gnuplot", "null", "-out", "null", *([] if full else ["-log2c", "-1,7,2", "-log2g", "3,-5,-2"]), scaled],
    )
    if full:
        yield "train", ["-q", unpack("a9a", "train"), "model"]
        yield "predict", [unpack("a9a", "test"), "model", "out"]


def compare(tool, words):
    command = [*MAILMARGIN, "svm", tool, *words]
    timed_command(command)  # Fills Numba's cache.
    peer = [program(f"svm-{tool}"), *(["-svmtrain", program("svm-train")] if tool == "grid" else []), *words]
    ours, theirs = timed_command(command)[0], timed_command(peer)[0]
    return f"`{' '.join(map(str, [tool, *words]))}`", f"{ours:.2f}", f"{theirs:.3f}", f"{theirs / ours:.2g}x"


def run(full):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print_table("Seconds", ["Command", "Ours", "LIBSVM", "Ratio"], (compare(*each) for each in commands(full)))
