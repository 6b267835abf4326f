"""Tables I to VI of the paper, and its times, in this product's words."""

from collections.abc import Iterator

from mailmargin.studies.spam.learners import LEARNERS, Recipe, Words
from mailmargin.studies.spam.trials import Trial, Trials
from mailmargin.studies.writer import Cell, Table

BEST_WORDS = 1000  # The size of the reduced dictionary that is set against all words.
LONG_BOOSTING = 30  # Trees, for the run that goes on past zero training error.
COSTS = (50_000, 5_000, 500, 50, 5, 0.5, 0.05)  # The values of C that are compared.

NAMES = {
    "svm-tf": "SVM (TF)",
    "svm-binary": "SVM (binary)",
    "boosting": "Boosting (TF)",
    "ripper": "RIPPER",
    "rocchio": "Rocchio (TF-IDF)",
}
VARIANTS = {
    f"{name}{'stop' if stop_words else 'nostop'}": Words(parts, stop_words)
    for name, parts in (("bod", "body"), ("subbod", "merged"), ("sub", "subject"))
    for stop_words in (False, True)
}
_ERROR = "Error rate"
_AT_ONE_PERCENT = "Spam missed at 1% ham misfiled"
_AUC = "1-AUC"


def on_variant(learner: str, variant: str) -> Recipe:
    return LEARNERS[learner].but(words=VARIANTS[variant], best=BEST_WORDS)


def contenders(trials: Trials, words: Words) -> Iterator[tuple[str, Trial]]:
    """The paper's learners on all words, then the further rows."""
    for learner, recipe in LEARNERS.items():
        yield NAMES[learner], trials.of(recipe.but(words=words))
    if words == Words():
        yield f"Boosting (TF), {LONG_BOOSTING} rounds", trials.of(LEARNERS["boosting"].but(trees=LONG_BOOSTING))
        yield "RIPPER, also testing for absent words", trials.of(LEARNERS["ripper"].but(absent_words=True))
    yield "Mailmargin's default, subject and body only", trials.of_filter(headers=False)
    yield "Mailmargin's default", trials.of_filter(headers=True)


def table_1(trials: Trials) -> Table:
    rows = [
        [variant, *(trials.of(on_variant(learner, variant)).spam_missed_at(0.05) for learner in LEARNERS)]
        for variant in VARIANTS
    ]
    default = trials.of_filter(headers=True).spam_missed_at(0.05)
    note = (
        "bod is the body, sub the subject and subbod both, counted together; stop means with a stop list. Words are "
        "ranked by their mutual information with the class, which Yang and Pedersen call information gain. "
        "Mailmargin's default, which has no such variants, "
    ) + (f"misses {default:.4f}." if default else "cannot reach this point.")
    title = f"Table I: spam missed at 5% ham misfiled, with the best {BEST_WORDS:,} words"
    return Table("table1", title, ["Data", *NAMES.values()], rows, note)


def table_2(trials: Trials) -> Table:
    return _dictionary_table(trials, "table2", "Table II: all words, with capitals kept", Words(keep_capitals=True))


def table_3(trials: Trials) -> Table:
    return _dictionary_table(trials, "table3", "Table III: all words, in lower case", Words())


def table_4(trials: Trials) -> Table:
    rows: list[list[Cell]] = [
        [name, trial.measures.error_rate, trial.spam_missed_at(0.01), trial.ham_misfiled_at(0.01), trial.equal_error()]
        for name, trial in contenders(trials, Words())
    ]
    headers = ["Learner", _ERROR, _AT_ONE_PERCENT, "Ham misfiled at 1% spam missed", "Equal rates"]
    note = "Equal rates are read between the two nearest operating points."
    return Table("table4", "Table IV: other operating points, in lower case", headers, rows, note)


def table_5(trials: Trials) -> Table:
    return _cost_table(trials, "table5", "Table V: the SVM on binary features, as C changes", "svm-binary")


def table_6(trials: Trials) -> Table:
    return _cost_table(trials, "table6", "Table VI: the SVM on TF features, as C changes", "svm-tf")


def times_table(trials: Trials) -> Table:
    rows: list[list[Cell]] = [
        [name, trial.facts["training seconds"], 1e6 * trial.facts["scoring seconds"], _size(trial)]
        for name, trial in contenders(trials, Words())
    ]
    note = (
        "Processor time for one fold of Table III, the median of the folds. The paper's learners start from feature "
        "vectors, as in the paper. Mailmargin's times include parsing the mail, and setting its thresholds."
    )
    headers = ["Learner", "Training, seconds", "Scoring, microseconds a message", "Model"]
    return Table("times", "Training and scoring times", headers, rows, note, digits=3)


def choices_table(trials: Trials) -> Table:
    """What the paper discusses but takes from the literature, or does not test."""
    base = LEARNERS["svm-binary"]
    changes = {
        "None": base,
        "TF-IDF": base.but(weighting="tfidf"),
        "Not at unit length": base.but(unit_length=False),
        **{f"Best {best:,} words by information gain": base.but(best=best) for best in (3000, BEST_WORDS, 300)},
        **{
            f"Best {BEST_WORDS:,} by {criterion.replace('_', ' ')}": base.but(best=BEST_WORDS, criterion=criterion)
            for criterion in ("chi_squared", "document_frequency", "mutual_information", "term_strength")
        },
        "Subject and body merged": base.but(words=Words("merged")),
        "Stop list": base.but(words=Words(stop_words=True)),
        "Stemming": base.but(words=Words(stem=True)),
    }
    found = {name: trials.of(recipe) for name, recipe in changes.items()}
    rows = [[name, round(trial.facts["words"]), *_errors(trial)] for name, trial in found.items()]
    note = "Mutual information here is Yang and Pedersen's pointwise measure. It and term strength favour rare words."
    headers = ["Change", "Words", _ERROR, _AT_ONE_PERCENT, _AUC]
    return Table("features", "One change at a time to Table III's SVM on binary features", headers, rows, note)


def _dictionary_table(trials: Trials, name: str, title: str, words: Words) -> Table:
    rows = [[learner, *_errors(trial, (0.01, 0.05))] for learner, trial in contenders(trials, words)]
    size = trials.of(LEARNERS["svm-binary"].but(words=words)).facts["words"]
    note = f"A fold's dictionary has {size:,.0f} words on average, with those of the subject and body kept apart."
    headers = ["Learner", _ERROR, _AT_ONE_PERCENT, "Spam missed at 5% ham misfiled", _AUC]
    return Table(name, title, headers, rows, note)


def _cost_table(trials: Trials, name: str, title: str, learner: str) -> Table:
    found = {f"{cost:g}": trials.of(LEARNERS[learner].but(C=cost)) for cost in COSTS}
    facts = ("alphas at the bound", "support vectors")
    rows = [[C, *_errors(trial)[:2], *(f"{trial.facts[fact]:.1f}" for fact in facts)] for C, trial in found.items()]
    headers = ["C", _ERROR, _AT_ONE_PERCENT, "Alphas at the bound", "Support vectors"]
    return Table(name, title, headers, rows, "The counts are means over the folds.")


def _errors(trial: Trial, ham_misfiled: tuple[float, ...] = (0.01,)) -> list[Cell]:
    measures = trial.measures
    return [measures.error_rate, *map(trial.spam_missed_at, ham_misfiled), measures.one_minus_auc]


def _size(trial: Trial) -> str:
    parts = ("support vectors", "trees", "rules")
    return next((f"{trial.facts[part]:,.1f} {part}" for part in parts if part in trial.facts), "")
