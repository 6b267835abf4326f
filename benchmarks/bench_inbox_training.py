"""How many marks the inbox page's training mode saves against marking in arrival order."""

import statistics

import numpy as np

from benchmarks.data import corpus
from benchmarks.harness import print_table
from mailmargin.ranking.roc import auc
from mailmargin.spam import Filter
from mailmargin.spam.inbox.catalog import parse
from mailmargin.spam.inbox.mail.base import Delivery
from mailmargin.spam.inbox.suggestions import most_informative_first, spot_checks

CORPORA = ("spamassassin", "trec06p", "enron1", "enron2", "enron3")
MAILBOX = 3000  # Messages to mark.
LATER = 1500  # Messages that the filter is judged on.
BUDGETS = (200, 500)  # Marks in arrival order.
STEP = 10  # Marks between readings.


def run(full):
    results = {name: compare(name) for name in ((*CORPORA, "lingspam", "ccert-body") if full else CORPORA)}
    headers = ["Corpus"]
    for budget in BUDGETS:
        headers += [f"1-AUC after {budget} marks in arrival order", "Marks that training mode needs"]
    means = [statistics.geometric_mean(needed[budget][1] for needed, *_ in results.values()) for budget in BUDGETS]
    rows = [
        [name, *(cell for goal, marks in needed.values() for cell in (f"{goal:.3%}", show(marks))), *map(show, ready)]
        for name, (needed, ready, _) in results.items()
    ]
    rows.append(["Geometric mean", *(cell for mean in means for cell in ("", f"{mean:.0f}")), "", ""])
    print_table("Marks to rank later mail as well", [*headers, "Ready: arrival order", "Ready: training mode"], rows)
    rows = [[name, *missed] for name, (*_, missed) in results.items()]
    print_table(f"Spam missed after {BUDGETS[-1]} marks in training mode", ["Corpus", "The meter", "Later mail"], rows)


def show(marks):
    return marks if marks <= BUDGETS[-1] else f"over {BUDGETS[-1]}"


def compare(name):
    mail = [(path.read_bytes(), label) for label, path in corpus(name)[: MAILBOX + LATER]]
    cut = len(mail) * MAILBOX // (MAILBOX + LATER)
    arrival, arrival_ready, _ = learn(mail[:cut], mail[cut:], training_mode=False)
    training, training_ready, missed = learn(mail[:cut], mail[cut:], training_mode=True)
    needed = {budget: (arrival[budget], marks_to_stay_below(training, arrival[budget])) for budget in BUDGETS}
    return needed, (arrival_ready, training_ready), missed


def marks_to_stay_below(curve, goal):
    """A lucky dip does not count: the curve must stay there for five readings."""
    readings = list(curve.values())
    return next((marks for at, marks in enumerate(curve) if max(readings[at : at + 5]) <= goal), 2 * BUDGETS[-1])


def learn(mailbox, later, training_mode):
    """1-AUC on `later` by the number of marks, the marks after which it first says that it is ready, and `missed`."""
    parsed, unseen = ([parse(Delivery(None, 0, raw)) for raw, _ in part] for part in (mailbox, later))
    lots, truth = np.array([each.entry.lot for each in parsed]), [label == "spam" for _, label in later]
    unmarked, curve, ready = np.arange(len(mailbox)), {}, np.inf
    checks, margins = spot_checks(lots), np.zeros(len(lots))
    hard = np.flatnonzero(~checks)
    with Filter.in_memory() as spam_filter:
        for marks in range(1, BUDGETS[-1] + 1):
            row = unmarked[-1]  # The top of the arrival view: the newest, which is the most like the later mail.
            if training_mode:
                margins[hard] = spam_filter.margins([parsed[row].excerpt for row in hard])
                status = spam_filter.status()
                row = most_informative_first(unmarked, margins, lots, status.ham + status.spam, status.evidence < 1)[0]
            spam_filter.learn(*mailbox[row], typical=bool(checks[row]) if training_mode else None)
            unmarked = unmarked[lots[unmarked] != lots[row]]  # Its copies are marked with it.
            if marks % STEP == 0:
                curve[marks] = 1 - auc(truth, spam_filter.margins([each.excerpt for each in unseen]))
                ready = min(ready, marks) if spam_filter.status().ready else ready
        return curve, ready, missed(spam_filter, [raw for raw, label in later if label == "spam"])


def missed(spam_filter, spam):
    """The share of spam that the meter expects to be missed, and the share of `spam` that is."""
    prediction = spam_filter.status().prediction
    said = "{:.1%} ({:.1%} to {:.1%})".format(*prediction.spam_missed) if prediction else "cannot say"
    return said, f"{statistics.mean(spam_filter.classify(raw).label != 'spam' for raw in spam):.1%}"
