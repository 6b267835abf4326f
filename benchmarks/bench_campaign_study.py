"""Pion and Hamel's study on each public response table, and their claims over all of them."""

import numpy as np
from scipy import stats

from benchmarks import data
from benchmarks.harness import MAILMARGIN, print_table, timed, timed_command
from mailmargin.campaign.comparison import auc_measure, lift_measure, prepare_contest
from mailmargin.campaign.options import FitOptions
from mailmargin.campaign.tables import read_table
from mailmargin.ranking.intervals import Estimate
from mailmargin.ranking.lift import decile_correlation, lift
from mailmargin.ranking.roc import auc
from mailmargin.studies.campaign.claims import CLAIMS, Claim, Says
from mailmargin.studies.campaign.experiments import Recipe, Results, paper_svm, run_experiments
from mailmargin.studies.campaign.report import DEPTH

# One table for each set of customers. The census table is left out, since it records no mailing.
TABLES = ("charles", "tayko", "coil2000", "insurance_offer", "donors", "bank", "hillstrom")
OUR_DEFAULT = Claim("Mailmargin's default beats the paper's SVM", Recipe("auto"), paper_svm(), Says.BETTER)


def run(full: bool) -> None:
    studies = []

    def measured(name: str) -> list:
        seconds, results = timed(lambda: study(name))
        studies.append(results)
        return summary(name, results, seconds)

    headers = ["Table", "Training rows", "SVM's lift", "SVM's decile correlation", "Lift with AUC", "Range of lift"]
    print_table(
        "Each table",
        [*headers, "Seconds: SVM", "SVM on all rows", "Stepwise", "Search", "All 50 models"],
        map(measured, TABLES if full else TABLES[:3]),
    )
    print_table(
        "The mean lead over the tables, with Student's interval, and the tables whose own AUC interval excludes 0",
        ["The paper says", "Lead in lift", "Lead in AUC", "For", "Against", "Verdict"],
        (pooled(claim, studies) for claim in (*CLAIMS, OUR_DEFAULT)),
    )
    print_table("campaign compare, all methods, start-up included", ["Table", "Judged on", "Seconds"], comparisons())


def comparisons():
    facts = data.table("coil2000")
    command = [*MAILMARGIN, "campaign", "compare", facts["train"], "--target", facts["target"]]
    for basis, options in (("5 folds", []), ("--test", ["--test", facts["test"]])):
        yield "coil2000", basis, f"{timed_command([*command, *options])[0]:.1f}"


def study(name: str) -> Results:
    facts = data.table(name)
    options = FitOptions(facts["target"], facts["positive"], facts["id"], facts["drop"], time_budget=600)
    return run_experiments(prepare_contest(options, read_table(facts["train"]), read_table(facts["test"])))


def summary(name: str, results: Results, seconds: float) -> list:
    truth, svm = results.test.truth, results.recipes[paper_svm()].scores
    lifts, areas = np.transpose(
        [(lift(truth, entry.scores, DEPTH), auc(truth, entry.scores)) for entry in results.recipes.values()]
    )
    timed_recipes = (paper_svm(), Recipe("paper-svm"), Recipe("stepwise"), Recipe("search"))
    return [
        name,
        f"{len(results.training.truth):,}",
        f"{lift_measure(truth, DEPTH).figure(svm):.2f}",
        f"{decile_correlation(truth, svm):.2f}",
        f"{np.corrcoef(lifts, areas)[0, 1]:.2f}",
        f"{lifts.min():.2f} to {lifts.max():.2f}",
        *(f"{results.recipes[recipe].seconds:.2f}" for recipe in timed_recipes),
        f"{seconds:.0f}",
    ]


def pooled(claim: Claim, studies: list[Results]) -> list:
    in_lift = [claim.lead(results, lift_measure(results.test.truth, DEPTH)) for results in studies]
    in_auc = [claim.lead(results, auc_measure(results.test.truth)) for results in studies]
    tables = sum(lead.low > 0 for lead in in_auc), sum(lead.high < 0 for lead in in_auc)
    return [claim.text, f"{mean(in_lift):+.3f}", f"{mean(in_auc):+.3f}", *tables, claim.verdict(mean(in_auc))]


def mean(leads: list[Estimate]) -> Estimate:
    values = [lead.value for lead in leads]
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return Estimate(np.mean(values), np.mean(values) - reach, np.mean(values) + reach)
