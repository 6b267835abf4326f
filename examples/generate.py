"""Writes the synthetic examples in this folder. Run `python examples/generate.py`."""

import gzip
from pathlib import Path

from sklearn.datasets import dump_svmlight_file, make_moons

from mailmargin.campaign.columns.identity import id_keys
from mailmargin.campaign.mailing.control import draw_lots, held_back
from mailmargin.campaign.orders import PrepareOptions, prepare_customers
from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers, synthetic_orders, synthetic_responses
from mailmargin.spam.synthetic import as_mbox, synthetic_mail

HERE = Path(__file__).parent

mail = synthetic_mail(430)
past, new = mail[:400], mail[400:]
for label in ("spam", "ham"):
    (HERE / f"{label}.mbox").write_bytes(as_mbox(message for message in past if message.label == label))
(HERE / "inbox.mbox").write_bytes(as_mbox(new))
(HERE / "message.eml").write_bytes(next(message.raw for message in new if message.label == "spam"))

synthetic_customers(2500).write_csv(HERE / "customers.csv")
synthetic_customers(1000, seed=1, first_id=2501).write_csv(HERE / "later_mailing.csv")
prospects = synthetic_customers(1000, seed=2, first_id=3501).drop(OUTCOMES)
prospects.write_csv(HERE / "prospects.csv")
prospects.select("customer_id").gather_every(40).write_csv(HERE / "do_not_mail.csv")

for part, seed in (("train", 0), ("test", 1)):
    points, moon = make_moons(300, noise=0.25, random_state=seed)
    dump_svmlight_file((points * [100, 1]).round(3), 2 * moon - 1, str(HERE / f"{part}.svm"), zero_based=False)

# The responses are those to the very mailing that docs/campaign-cycle.md makes.
orders = synthetic_orders(5000)
(HERE / "orders.csv.gz").write_bytes(gzip.compress(orders.write_csv().encode(), mtime=0))
customers = prepare_customers(orders, PrepareOptions("customer_id", "date", "2025-01-01", "amount")).frame()
mailed = ~held_back(draw_lots(id_keys(customers["customer_id"]), seed=0), 0.5)
synthetic_responses(customers, mailed).write_csv(HERE / "responses.csv")
