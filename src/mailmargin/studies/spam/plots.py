"""The study's plots."""

import numpy as np

from mailmargin.ranking.roc import roc_curve
from mailmargin.studies.spam.learners import LEARNERS, Words
from mailmargin.studies.spam.tables import COSTS, NAMES, contenders
from mailmargin.studies.spam.trials import Trials
from mailmargin.studies.writer import Plot
from mailmargin.support import charts


def errors_plot(trials: Trials) -> Plot:
    with charts.error_chart(size=(9.0, 5.0)) as axes:
        for name, trial in contenders(trials, Words()):
            curve = roc_curve(trial.truth, trial.scores)
            charts.plot_errors(axes, curve.false_positive, curve.false_negative, label=name, drawstyle="steps-post")
        axes.lines[-1].set_color(charts.INK)  # The product's own line, for which the palette has no colour left.
        axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1))
        return Plot("errors", "Every operating point of Table III's learners", charts.svg(axes))


def cost_plot(trials: Trials) -> Plot:
    with charts.chart("C", "Error rate, with its 95% interval") as axes:
        for learner, marker in (("svm-binary", "o"), ("svm-tf", "s")):
            errors = np.array([trials.of(LEARNERS[learner].but(C=cost)).measures.error_rate for cost in COSTS])
            axes.semilogx(COSTS, errors[:, 0], marker=marker, label=NAMES[learner])
            axes.fill_between(COSTS, errors[:, 1], errors[:, 2], alpha=0.15)
        axes.set_xticks(COSTS, [f"{cost:,g}" for cost in COSTS])
        axes.set_ylim(bottom=0)
        axes.minorticks_off()
        axes.legend()
        return Plot("cost", "The SVM's error as C changes", charts.svg(axes))
