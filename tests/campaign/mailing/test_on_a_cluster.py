from concurrent.futures import ThreadPoolExecutor

import polars as pl
from polars.testing import assert_frame_equal

from mailmargin.campaign import ResponseModel
from mailmargin.campaign.mailing import ListOptions, write_list
from mailmargin.campaign.synthetic import OUTCOMES, synthetic_customers
from mailmargin.campaign.tables import open_table
from tests.campaign.cluster import cluster


def test_partitions_get_the_local_ranks_even_when_a_worker_is_killed(tmp_path, model_path):
    prospects = synthetic_customers(60_000, seed=1).drop(OUTCOMES)
    prospects.write_parquet(tmp_path / "lake", partition_by=["region", "channel"])
    model = ResponseModel.load(model_path)

    def rank(name, scheduler=None):
        options = ListOptions(top=0.5, control=3000, scheduler=scheduler)
        summary = write_list(model, open_table(tmp_path / "lake"), f"{tmp_path / name}/", options)
        return summary, pl.concat(pl.read_parquet(tmp_path / folder) for folder in (name, f"{name}-control"))

    local_summary, local = rank("local")
    with cluster() as running, ThreadPoolExecutor() as background:
        job = background.submit(rank, "spread", running.address)
        assert running.kill_a_busy_worker(job.done)
        summary, spread = job.result()
    assert_frame_equal(spread, local)
    assert summary[:5] == local_summary[:5] == (60_000, 0, 30_000, 3_000, 27_000)
    assert sorted(spread["rank"]) == list(range(1, 30_001))
    assert spread["decile"].value_counts()["count"].to_list() == [6_000] * 5
    assert spread["row"].n_unique() == 30_000
