"""The groups of a column that are worth a line on the page."""

from mailmargin.campaign.results import Driver, Level
from mailmargin.ranking.intervals import proportion_interval

_MOST_GROUPS = 12  # Lines for one column, besides the one for all the rest.
_BEST = 6  # Of those: the groups whose response is surely highest,
_WORST = 3  # and surely lowest. The others are the largest.


def effects_shown(driver: Driver) -> list[Level]:
    """For a model of uplift: every group if there are few, and otherwise those that move it most, highest first."""
    if len(driver.levels) <= _MOST_GROUPS:
        return driver.levels
    strongest = sorted(driver.levels, key=lambda level: -abs(level.effect) * level.rows**0.5)[:_MOST_GROUPS]
    return sorted(strongest, key=lambda level: -level.effect)


def groups_shown(driver: Driver) -> list[Level]:
    """Every group if there are few. Otherwise those that matter, highest rate first, and then the rest as one."""
    levels = driver.levels
    if len(levels) <= _MOST_GROUPS + 1:
        return levels
    bounds = {level: proportion_interval(level.response_rate * level.rows, level.rows) for level in levels}
    best = sorted(levels, key=lambda level: -bounds[level].low)[:_BEST]
    worst = sorted(levels, key=lambda level: bounds[level].high)[:_WORST]
    largest = sorted(levels, key=lambda level: -level.rows)
    shown = list(dict.fromkeys([*best, *worst, *largest]))[:_MOST_GROUPS]
    rest = [level for level in levels if level not in shown]
    rows = sum(level.rows for level in rest)
    rate = sum(level.rows * level.response_rate for level in rest) / rows
    return [
        *sorted(shown, key=lambda level: -level.response_rate),
        Level(f"({len(rest)} more groups)", rows, rate, 0.0),
    ]
