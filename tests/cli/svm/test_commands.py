"""`mailmargin svm` beside LIBSVM's own programs, in both directions."""

import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.harness import program
from mailmargin.cli.main import main


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def libsvm(tool, *words):
    return subprocess.run([program(f"svm-{tool}"), *map(str, words)], capture_output=True, text=True, check=True).stdout


def write(name, rows, labels, first=1):
    with open(name, "w") as file:
        for row, label in zip(rows, labels, strict=True):
            print(label, *(f"{index}:{value:.7g}" for index, value in enumerate(row, first) if value), file=file)


def make_files(labels=(-1, 1), precomputed=False):
    """Writes `train` and `test`, whose first label is `labels[0]`, and returns the test labels."""
    rows, classes = make_classification(400, 8, n_informative=5, n_classes=len(labels), random_state=0)
    rows = np.where(np.abs(rows) < 0.4, 0, rows / 3)
    named = np.array(labels)[(classes - classes[0]) % len(labels)]
    if precomputed:
        rows = np.column_stack([np.arange(1, 401), rbf_kernel(rows, rows[:250], gamma=0.5)])
    write("train", rows[:250], named[:250], first=int(not precomputed))
    write("test", rows[250:], named[250:], first=int(not precomputed))
    return named[250:]


def header(name):
    lines = Path(name).read_text().split("\nSV\n")[0].splitlines()
    return {words[0]: words[1:] for words in map(str.split, lines)}


@pytest.mark.parametrize("labels", [(-1, 1), (0, 1), (7, -2, 30, 1)])
@pytest.mark.parametrize(
    "flags", ["", "-t 0 -c 4", "-t 1 -d 2 -r 1 -g 0.5", "-t 3 -g 0.05 -h 0", "-t 4", "-w1 5 -m 10"]
)
def test_each_reads_the_others_models_and_all_predict_alike(cli, labels, flags):
    make_files(labels, precomputed=flags == "-t 4")
    words = [*flags.split(), "-s", 0, "-e", 1e-6]
    cli("svm", "train", *words, "train", "ours")
    libsvm("train", *words, "train", "theirs")
    expected = libsvm("predict", "test", "theirs", "expected")
    for model in ("ours", "theirs"):
        assert cli("svm", "predict", "test", model, "by-us").stdout == expected
        assert libsvm("predict", "test", model, "by-them") == expected
        assert Path("by-us").read_text() == Path("by-them").read_text() == Path("expected").read_text()
    assert list(header("ours")) == list(header("theirs"))


def make_regression_files(precomputed=False):
    rows, values = make_friedman1(400, noise=1, random_state=0)
    if precomputed:
        rows = np.column_stack([np.arange(1, 401), rbf_kernel(rows, rows[:250], gamma=0.5)])
    write("train", rows[:250], values[:250], first=int(not precomputed))
    write("test", rows[250:], values[250:], first=int(not precomputed))


def figures(printed):
    return [float(number) for number in re.findall(r"= ?(-?[\d.e+-]+)", printed)]


@pytest.mark.parametrize("kernel", ["-t 2", "-t 0", "-t 4"])
@pytest.mark.parametrize("machine", ["-s 1 -n 0.6", "-s 2 -n 0.2", "-s 3 -p 0.5 -c 4", "-s 4 -n 0.3 -c 4"])
def test_the_other_machines_write_and_read_libsvms_models(cli, machine, kernel):
    if machine.startswith("-s 1"):
        make_files((7, -2, 30), precomputed=kernel == "-t 4")
    else:
        make_regression_files(precomputed=kernel == "-t 4")
    words = [*machine.split(), *kernel.split(), "-e", 1e-6, "train"]
    ours, theirs = cli("svm", "train", *words, "ours").stdout, libsvm("train", *words, "theirs")
    expected = libsvm("predict", "test", "theirs", "expected")
    assert list(header("ours")) == list(header("theirs"))
    for model in ("ours", "theirs"):
        printed = cli("svm", "predict", "test", model, "by-us").stdout
        assert printed == libsvm("predict", "test", model, "by-them")
        assert figures(printed) == pytest.approx(figures(expected), rel=1e-3)
        np.testing.assert_allclose(np.loadtxt("by-us"), np.loadtxt("by-them"), atol=1e-9)
        np.testing.assert_allclose(np.loadtxt("by-us"), np.loadtxt("expected"), atol=1e-3)
    if not machine.startswith("-s 1"):  # After the steps: any nu or epsilon, then the objective and rho.
        assert figures(ours)[1:-1] == pytest.approx(figures(theirs)[1:-2], rel=1e-3)


@pytest.mark.parametrize("machine", ["-s 3", "-s 4"])
def test_a_regression_is_cross_validated_as_by_svm_train(cli, machine):
    make_regression_files()
    Path("few").write_text("".join(Path("train").read_text().splitlines(True)[:40]))
    words = ["-q", *machine.split(), "-v", 40, "-c", 8, "-e", 1e-6, "few"]
    assert figures(cli("svm", "train", *words).stdout) == pytest.approx(figures(libsvm("train", *words)), rel=1e-4)

    cli("svm", "train", *machine.split(), "-b", 1, "train", "ours")
    libsvm("train", *machine.split(), "-b", 1, "train", "theirs")
    assert float(header("ours")["probA"][0]) == pytest.approx(float(header("theirs")["probA"][0]), rel=0.05)
    for model in ("ours", "theirs"):
        ours = cli("svm", "predict", "-b", 1, "test", model, "out").stdout
        assert figures(ours) == figures(libsvm("predict", "-b", 1, "test", model, "out"))

    *listed, best = cli(
        "svm", "grid", *machine.split(), "-log2c", "-4,4,4", "-log2g", "0,0,1", "train"
    ).stdout.splitlines()
    assert best.split() == ["16.0", "1.0", listed[-1].split("mse=")[1]]


def test_a_linear_model_of_timestamps_predicts_well_in_both_programs(cli):
    draw = np.random.default_rng(0)
    signal, stamps = draw.normal(size=300), draw.integers(1.6e9, 1.7e9, 300)
    labels = np.where(signal + (stamps - 1.65e9) / 3e7 > 0, 1, -1)
    Path("train").write_text("".join(f"{y} 1:{x} 90000:{t}\n" for y, x, t in zip(labels, signal, stamps, strict=True)))
    assert cli("svm", "train", "-q", "-t", 0, "train", "model").output == ""
    printed = cli("svm", "predict", "train", "model", "us").stdout
    assert printed == libsvm("predict", "train", "model", "them")
    assert figures(printed)[0] > 97


def test_prints_the_objective_that_svm_train_prints(cli):
    make_files()
    words = ["-w-1", 3, "-w+1", 0.5, "-e", 1e-6, "train"]
    ours, theirs = cli("svm", "train", *words).stdout, libsvm("train", *words, "theirs")
    for name in ("obj = ", "rho = ", "Total nSV = "):
        found, expected = (float(text.split(name)[1].split()[0].rstrip(",")) for text in (ours, theirs))
        assert found == pytest.approx(expected, abs=1e-3)
    assert header("train.model")["label"] == ["1", "-1"]
    assert cli("svm", "train", "-q", "train").output == ""


@pytest.mark.parametrize("labels", [(0, 1), (7, -2, 30, 1)])
def test_probabilities_are_read_alike_from_either_model(cli, labels):
    make_files(labels)
    cli("svm", "train", "-b", 1, "-c", 8, "train", "ours")
    libsvm("train", "-b", 1, "-c", 8, "train", "theirs")
    tables = []
    for model in ("ours", "theirs"):
        assert cli("svm", "predict", "-b", 1, "test", model, "us").stdout == libsvm(
            "predict", "-b", 1, "test", model, "them"
        )
        assert Path("us").read_text().split("\n")[0] == Path("them").read_text().split("\n")[0]
        table = np.loadtxt("us", skiprows=1)
        np.testing.assert_allclose(table, np.loadtxt("them", skiprows=1), atol=2e-6)
        tables.append(table[:, 1 + np.argsort(np.array(header(model)["label"], int))])
    assert np.abs(tables[0] - tables[1]).mean() < 0.03


def test_a_higher_decision_value_means_the_larger_label_whoever_trained(cli):
    truth = make_files((0, 1))
    cli("svm", "train", "train", "ours")
    libsvm("train", "train", "theirs")
    assert header("theirs")["label"] == ["0", "1"]
    for model in ("ours", "theirs"):
        cli("svm", "predict", "--decision-values", "test", model, "out")
        labels, values = np.loadtxt("out", skiprows=1).T
        assert Path("out").read_text().startswith("labels 1/0\n")
        assert np.array_equal(values > 0, labels == 1)
        assert roc_auc_score(truth, values) > 0.8


@pytest.mark.parametrize("flags", ["-s 1", "-t 2"])
def test_features_that_the_model_never_saw_count_as_in_svm_predict(cli, flags):
    make_files()
    Path("test").write_text(Path("test").read_text().replace("\n", " 2000000000:3\n") + "1\n")
    libsvm("train", *flags.split(), "train", "model")
    assert cli("svm", "predict", "test", "model", "us").stdout == libsvm("predict", "test", "model", "them")
    assert Path("us").read_text() == Path("them").read_text()


def test_reads_the_model_that_svm_train_makes_of_one_class(cli):
    Path("train").write_text("4 1:1\n4 1:2\n")
    libsvm("train", "train", "model")
    assert cli("svm", "predict", "train", "model", "out").stdout == libsvm("predict", "train", "model", "out")


def test_a_lowrank_model_is_an_ordinary_model(cli):
    make_files((1, 2, 3))
    cli("svm", "train", "--solver", "lowrank", "train", "model")
    assert cli("svm", "predict", "test", "model", "us").stdout == libsvm("predict", "test", "model", "them")


@pytest.mark.parametrize("flags", ["", "-l 0", "-l 0 -u 100 -y -3 3", "-l 1 -u 2"])
def test_scales_byte_for_byte_as_svm_scale_does(cli, flags):
    make_files((7, -2, 30))
    Path("train").write_text(Path("train").read_text().replace("\n", " 9:5 12:1e-7\n", 100).replace("\n", " 13:2\n"))
    assert cli("svm", "scale", *flags.split(), "-s", "ours", "train").stdout == libsvm(
        "scale", *flags.split(), "-s", "theirs", "train"
    )
    assert Path("ours").read_text() == Path("theirs").read_text()
    Path("test").write_text(Path("test").read_text() + "7 1:99 40:1\n")
    restored = cli("svm", "scale", "-r", "theirs", "test")
    assert restored.stdout == libsvm("scale", "-r", "ours", "test")
    assert "no range for 1 of the features, such as 40" in restored.stderr


@pytest.mark.parametrize("labels", [(0, 1), (7, -2, 30)])
def test_leave_one_out_accuracy_is_svm_trains(cli, labels):
    make_files(labels)
    Path("train").write_text("".join(Path("train").read_text().splitlines(True)[:40]) + "99 1:3\n")
    words = ["-q", "-v", 1000, "-c", 8, "-e", 1e-6, "train"]
    assert cli("svm", "train", *words).stdout == libsvm("train", *words)
    assert not Path("train.model").exists()


def test_the_grid_ends_with_its_best_point_and_lists_the_rest(cli):
    make_files()
    printed = cli("svm", "grid", "-log2c", "-3,5,4", "-log2g", "1,-7,-4", "-gnuplot", "null", "train").stdout
    listed = Path("train.out").read_text().splitlines()
    assert printed.splitlines()[:-1] == listed
    assert [line.rsplit(" ", 1)[0] for line in listed] == [
        f"log2c={c} log2g={g}" for c in (-3, 1, 5) for g in (1, -3, -7)
    ]
    cost, gamma, rate = printed.splitlines()[-1].split()
    assert float(rate) == max(float(line.split("=")[-1]) for line in listed)
    assert (
        cli("svm", "train", "-v", 5, "-c", cost, "-g", gamma, "train").stdout
        == f"Cross Validation Accuracy = {rate}%\n"
    )
    assert (
        len(
            cli(
                "svm", "grid", "-q", "-t", 0, "-log2c", "0,1,1", "-log2g", "null", "-out", "null", "train"
            ).stdout.split()
        )
        == 2
    )
    assert not Path("null").exists()


def test_a_time_limit_warns_and_keeps_a_model_that_svm_predict_reads(cli):
    make_files()
    assert "time limit" in cli("svm", "train", "--time-limit", 1e-9, "train", "model").stderr
    assert cli("svm", "predict", "test", "model", "us").stdout == libsvm("predict", "test", "model", "them")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("train -s 1 -n 1.5 train", 2, "at most 1"),
        ("train -s 1 -n 1 lopsided", 1, "allow 0.6667 at most"),
        ("train -s 3 -w1 2 train", 2, "needs -s 0"),
        ("train -s 2 -b 1 train", 2, "no probabilities"),
        ("train -s 3 --solver lowrank train", 1, "C-SVC only"),
        ("train -B 1 train", 2, "-B"),
        ("train -c nan train", 2, "NaN"),
        ("train -c 0 train", 2, "above 0"),
        ("train -w5 2 train", 1, "-w5 weighs a label that no row has"),
        ("train -t 4 train", 1, "0:SERIAL"),
        ("train train train", 1, "also an input"),
        ("train missing", 1, "missing: No such file"),
        ("train empty", 1, "has no rows"),
        ("train single", 1, "at least two classes"),
        ("train measured", 1, "0.5 is not a whole number"),
        ("grid -png plot.png train", 2, "-png is not supported"),
        ("grid -log2c 1,5,-1 train", 2, "BEGIN,END,STEP"),
        ("grid -log2g 0,1,1e-9 train", 2, "BEGIN,END,STEP"),
        ("predict model test out", 1, "not a LIBSVM model"),
        ("predict -b 1 test model out", 1, "Train it with -b 1"),
        ("predict --decision-values test regression out", 1, "Leave out --decision-values"),
        ("predict -b 1 test regression out", 1, "Train it with -b 1"),
        ("predict test cut out", 1, "damaged"),
        ("predict test model test", 1, "also an input"),
        ("scale -l 1 -u 0 train", 1, "must be below"),
        ("scale -r model train", 1, "not a whole range file"),
        ("scale -s train train", 1, "also an input"),
    ],
)
def test_refuses_in_one_line_and_writes_nothing(cli, command, status, message):
    make_files()
    libsvm("train", "train", "model")
    libsvm("train", "-s", 3, "train", "regression")
    for name, text in {"empty": "", "single": "1 1:1\n", "measured": "0.5 1:1\n1 1:2\n"}.items():
        Path(name).write_text(text)
    Path("lopsided").write_text("1 1:1\n1 1:2\n0 1:3\n")
    Path("cut").write_text(Path("model").read_text()[:-4])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    error = cli("svm", *command.split(), status=status).stderr
    assert message in error
    assert error.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("damaged", "command"),
    [
        ("model", "predict -b 1 --decision-values train model out"),
        ("train", "predict train model out"),
        ("train", "train -t 1 --time-limit 1 train out"),
        ("train", "scale train"),
        ("range", "scale -r range train"),
    ],
)
def test_damaged_files_end_in_a_result_or_one_line(cli, damaged, command):
    Path("train").write_text("1 1:1 2:.5\n2 2:1\n3 1:-1 3:2\n1 1:2\n2 2:3\n3 3:1\n")
    cli("svm", "train", "-b", 1, "-t", 1, "train", "model")
    cli("svm", "scale", "-y", 0, 1, "-s", "range", "train")
    whole, draw, statuses = Path(damaged).read_bytes(), random.Random(0), set()
    pieces = [b"", b" ", b"\n", b":", b"-", b"0", b"7", b"9999999999", b"e308", b"e-320", b"nan", b"\0", b"\xff", b"SV"]
    for _ in range(150):
        text = bytearray(whole)
        for _ in range(draw.randint(1, 2)):
            at = draw.randrange(len(text))
            text[at : at + draw.choice([0, 0, 1, 9])] = draw.choice(pieces)
        Path(damaged).write_bytes(text)
        result = CliRunner().invoke(main, ["svm", *command.split()], catch_exceptions=False)
        assert result.exit_code == 0 or result.stderr.count("\n") == 1
        statuses.add(result.exit_code)
    assert statuses == {0, 1}
