import pytest

from mailmargin.campaign import ResponseModel
from mailmargin.campaign.synthetic import synthetic_customers


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "response.model"
    ResponseModel.fit(synthetic_customers(2000), target="responded", id="customer_id", amount="amount").save(path)
    return path
