"""The filter with meaning on, beside the plain one: ranking, and an owner's life."""

import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench_life import FIGURES, LEAST_AREA, Mail, Ours, Outcome, each_day, figures, opening, truth_of
from benchmarks.data import corpus
from benchmarks.harness import print_table
from benchmarks.sentence_models import SMALL_MODEL, installed
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter
from mailmargin.spam.meaning.choice import DEFAULT_MODEL, DEFAULT_REVISION, Choice

CHOSEN_ON = ["enron2", "enron3", "lingspam"]
HELD_OUT = ["enron1", "spamassassin", "trec06p", "ccert-body", "nvdimm"]
MESSAGES = {"spamassassin": 6046}  # Otherwise `USUAL_MESSAGES`. The drift in this one comes late.
USUAL_MESSAGES = 4000
TRAINING_SHARE = 0.6
FEW = 100  # Lessons of each label.


def run(full: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        default = installed(home, DEFAULT_MODEL, DEFAULT_REVISION)
        compare(home, default, HELD_OUT)
        if full:
            compare(home, default, CHOSEN_ON)
            compare(home, installed(home, SMALL_MODEL), HELD_OUT)


def compare(home: Path, choice: Choice, names: list[str]) -> None:
    """A corpus is done whole before the next, while its vectors are still remembered."""
    sides = {"plain": None, "meaning": choice}
    areas = {}
    lives: dict[str, dict[str, Outcome]] = {side: {} for side in sides}
    for name in names:
        mail = corpus(name)[: MESSAGES.get(name, USUAL_MESSAGES)]
        cut = int(TRAINING_SHARE * len(mail))
        few = [pair for label in ("spam", "ham") for pair in [each for each in mail[:cut] if each[0] == label][-FEW:]]
        areas[name] = [
            [_area(home, model, taught, mail[cut:]) for model in sides.values()] for taught in (few, mail[:cut])
        ]
        for side, model in sides.items():
            lives[side][name] = _live(home, model, mail)
    areas["Geometric mean"] = np.apply_along_axis(statistics.geometric_mean, 0, list(areas.values())).tolist()
    columns = [f"{lessons}: {side}" for lessons in (2 * FEW, "all") for side in (*sides, "times lower")]
    rows = [[name, *_cells(found)] for name, found in areas.items()]
    print_table(f"1-AUC by the number of lessons, with {choice.name}", ["Corpus", *columns], rows)
    rows = [[name, side, *figures([lives[side][name]])] for name in names for side in sides]
    rows += [["All", side, *figures(list(lives[side].values()))] for side in sides]
    print_table("Life, with the typical habit", ["Corpus", "Filter", *FIGURES], rows)


def _cells(areas: list[list[float]]) -> list[str]:
    return [cell for plain, joint in areas for cell in (f"{plain:.3%}", f"{joint:.3%}", f"{plain / joint:.1f}")]


def _trained(home: Path, choice: Choice | None, taught: Mail) -> Filter:
    spam_filter = Filter.in_memory(home)
    if choice is not None:
        spam_filter.meaning.use(choice)
    spam_filter.train((file.read_bytes(), label) for label, file in taught)
    return spam_filter


def _area(home: Path, choice: Choice | None, taught: Mail, later: Mail) -> float:
    with _trained(home, choice, taught) as spam_filter:
        margins = [spam_filter.classify(file.read_bytes()).margin for _, file in later]
    return max(1 - auc(truth_of(later), np.array(margins)), LEAST_AREA)


def _live(home: Path, choice: Choice | None, mail: Mail) -> Outcome:
    taught, first = opening(mail)
    side = Ours(home, [])
    with _trained(home, choice, taught) as side.filter:
        judged = [pair for day in each_day(side, mail, first, "typical") for pair in day]
    return Outcome(truth_of(mail[first:]), *map(np.array, zip(*judged, strict=True)))
