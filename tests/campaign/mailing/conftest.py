import pytest

from mailmargin.campaign import ResponseModel
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.campaign.tables import delimited, source
from tests.campaign.mailing.prospects import PROSPECTS


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "response.model"
    ResponseModel.fit(synthetic_customers(2000), target="responded", id="customer_id", amount="amount").save(path)
    return path


@pytest.fixture
def score(cli, tmp_path, model_path, monkeypatch):
    """Runs `campaign score` in batches of about 100 rows, so that every test crosses their borders."""
    monkeypatch.setattr(source, "BATCH_CELLS", 0)
    monkeypatch.setattr(source, "LEAST_BATCH_ROWS", 100)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    monkeypatch.chdir(tmp_path)

    def run(*options, prospects=PROSPECTS, out="list.csv", status=0):
        prospects.write_csv("prospects.csv")
        words = ["campaign", "score", "prospects.csv", "--model", model_path, "--out", out, *options]
        return cli(*words, status=status).output

    return run
