import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from mailmargin.campaign.cause.contrast import Group, difference


@pytest.mark.parametrize("hits, others", [(56, 9), (3, 0), (0, 0), (400, 80)])
def test_rates_get_newcombes_interval(hits, others):
    ours = difference(Group.of(np.arange(400) < hits), Group.of(np.arange(80) < others))
    assert ours[1:] == pytest.approx(confint_proportions_2indep(hits, 400, others, 80, method="newcomb"))


@pytest.mark.parametrize("control", [200, 5000])
def test_the_interval_for_money_holds_with_few_responses(control):
    draw = np.random.default_rng(0)

    def group(size, rate):
        return Group.of((draw.random(size) < rate) * draw.lognormal(3, 0.8, size))

    true = 0.01 * np.exp(3 + 0.8**2 / 2)
    covered = np.mean([difference(group(5000, 0.02), group(control, 0.01)).covers(true) for _ in range(600)])
    assert 0.93 < covered < 0.99
