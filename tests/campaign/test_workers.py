import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mailmargin.campaign import ResponseModel, workers
from mailmargin.campaign.synthetic import synthetic_customers
from mailmargin.support.errors import InputError
from tests.campaign.cluster import cluster


def test_a_cluster_fits_the_same_model_even_when_a_worker_is_killed():
    customers, prospects = synthetic_customers(2000), synthetic_customers(200, seed=1)
    recipes = [{"amount": "amount"}, {"method": "paper-svm"}]

    def assert_same(model, recipe):
        local = ResponseModel.fit(customers, target="responded", **recipe)
        assert model.description == local.description
        assert model.options == local.options
        np.testing.assert_allclose(model.held_out.score, local.held_out.score, atol=1e-6)
        np.testing.assert_allclose(model.predict(prospects).score, local.predict(prospects).score, atol=1e-6)

    with cluster() as dask, ThreadPoolExecutor(1) as background:
        for recipe, kill in zip(recipes, (True, False), strict=True):
            fit = background.submit(ResponseModel.fit, customers, "responded", scheduler=dask.address, **recipe)
            assert not kill or dask.kill_a_busy_worker(fit.done)
            assert_same(fit.result(timeout=200), recipe)
        assert sorted(worker.poll() is None for worker in dask.workers) == [False, True]


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), workers.connect(address):
            pass


def test_local_jobs_run_side_by_side_and_return_in_order(monkeypatch):
    monkeypatch.setattr("mailmargin.support.threads.usable_cores", lambda: 2)

    def meet(barrier, item):
        barrier.wait(timeout=30)
        return item

    assert workers.local(meet, [3, 1, 2, 0], threading.Barrier(2), "Meeting") == [3, 1, 2, 0]
