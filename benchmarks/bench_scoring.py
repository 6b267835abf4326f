"""`campaign score` and `report` as whole commands, on synthetic customers, beside a pandas and LightGBM script."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import MAILMARGIN, measured_command, print_table, timed_command
from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers

PEER = """
import sys, lightgbm, pandas
action, table, model, out = sys.argv[1:]
types = dict(customer_id=str, region="category", channel="category", club_member="category")
frame = pandas.read_csv(table, dtype=types)
columns = frame.drop(columns=["customer_id", "responded", "amount"], errors="ignore")
if action == "fit":
    settings = dict(objective="binary", learning_rate=0.04, num_leaves=8, min_data_in_leaf=30, verbose=-1)
    rows = lightgbm.Dataset(columns, frame.responded == "yes")
    folds = lightgbm.cv(settings, rows, 2000, callbacks=[lightgbm.early_stopping(50)], return_cvbooster=True)
    folds["cvbooster"].save_model(model)
else:
    frame["probability"] = sum(lightgbm.CVBooster(model).predict(columns)) / 5
    frame.sort_values("probability", ascending=False).to_csv(out, index=False)
"""


def run(full):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        training, model = folder / "training.csv", folder / "model"
        synthetic_customers(25_000).write_csv(training)
        columns = ["--target", "responded", "--id", "customer_id", "--drop", "amount"]
        timed_command([*MAILMARGIN, "campaign", "fit", training, *columns, "--model", model])
        timed_command([sys.executable, "-c", PEER, "fit", training, folder / "peer", ""])
        sizes = [1_000, 500_000, 5_000_000] if full else [1_000, 500_000]
        headers = ["Prospects", "Mailmargin", "Peak memory", "pandas + LightGBM", "Its memory", "Ratio"]
        print_table("`campaign score`, CSV to CSV", headers, (_score(folder, rows) for rows in sizes))
        report = [*MAILMARGIN, "campaign", "report", training, "--model", model, "--out", folder / "report.html"]
        seconds, _ = timed_command([*report, "--cost", 2, "--revenue", 30])
        print(f"\n`campaign report` on 25,000 rows: {seconds:.2f} s")


def _score(folder, rows):
    prospects, out = folder / "prospects.csv", folder / "ranked.csv"
    synthetic_customers(rows, seed=1).drop(OUTCOMES).write_csv(prospects)
    ours = measured_command([*MAILMARGIN, "campaign", "score", prospects, "--model", folder / "model", "--out", out])
    with out.open("rb") as lines:
        assert sum(1 for _ in lines) == rows + 1
    peer = measured_command([sys.executable, "-c", PEER, "score", prospects, folder / "peer", out])
    figures = [text for cost in (ours, peer) for text in (f"{cost.seconds:.2f} s", f"{cost.megabytes:,.0f} MB")]
    return f"{rows:,}", *figures, f"{peer.seconds / ours.seconds:.1f}x"
