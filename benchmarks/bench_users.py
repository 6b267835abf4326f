"""What a new user gains by leaning on the main model, and that it costs nothing once they have taught enough."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks import data
from benchmarks.harness import print_table
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter

MAIN_LESSONS, TEST_MESSAGES = 3000, 2000
STAGES = (0, 10, 30, 100, 300, 1000, 3000)

Mail = Sequence[tuple[bytes, str]]


def run(full: bool) -> None:
    splits = [("trec06p", "trec06p"), ("enron1", "enron2"), *([("spamassassin", "trec06p")] if full else [])]
    for main_corpus, user_corpus in splits:
        main = _read(main_corpus, 0, MAIN_LESSONS)
        own = _read(user_corpus, 30_000 if main_corpus == user_corpus else 0, STAGES[-1] + TEST_MESSAGES)
        print_table(
            f"1-AUC in percent. The main model knows {MAIN_LESSONS:,} messages of {main_corpus}. The user teaches "
            f"other mail from {user_corpus} in order, and is tested on the {TEST_MESSAGES:,} messages after it all.",
            ["User's lessons", "With the main model", "Alone", "Still leans"],
            _stages(main, own[: STAGES[-1]], own[STAGES[-1] :]),
        )


def _read(corpus: str, first: int, count: int) -> Mail:
    return [(path.read_bytes(), label) for label, path in data.corpus(corpus)[first : first + count]]


def _stages(main_lessons: Mail, lessons: Mail, test: Mail) -> Iterator[list[str]]:
    truth = np.array([label == "spam" for _, label in test])
    with Filter.in_memory() as main, Filter.in_memory() as other_site:
        main.train(main_lessons)
        leaning, alone = main.for_user("ann"), other_site.for_user("ann")
        for start, end in zip((0, *STAGES), STAGES, strict=False):
            errors = []
            for user in (leaning, alone):
                for raw, label in lessons[start:end]:
                    user.learn(raw, label)
                errors.append(1 - auc(truth, np.array([user.classify(raw).margin for raw, _ in test])))
            yield [f"{end:,}", *(f"{100 * e:.3f}" for e in errors), "yes" if leaning.status().leans_on_main else "no"]
