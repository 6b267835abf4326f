"""A review as words, tables and JSON. The terminal and the page say the same."""

from typing import Any

from mailmargin.campaign.review.figures import Figures, Review
from mailmargin.ranking.intervals import Estimate

SUMMARY_HEADERS = ("", "Result", "Forecast")


def headline(review: Review) -> str:
    overall = review.overall
    if overall.extra_responses is None:
        return "What this mailing caused is unknown."
    if overall.extra_profit is None:
        if overall.extra_responses.covers(0):
            return "The mailing's effect cannot be told from none."
        more = "more" if overall.extra_responses.value > 0 else "fewer"
        return f"The mailing led to about {abs(overall.extra_responses.value):,.0f} {more} responses."
    if overall.extra_profit.covers(0):
        return "It is not clear whether the mailing paid for itself."
    verb = "added a profit" if overall.extra_profit.value > 0 else "caused a loss"
    return f"The mailing {verb} of about {abs(overall.extra_profit.value):,.0f}."


def explanation(review: Review) -> list[str]:
    overall = review.overall
    answered = f"Of {overall.mailed:,} customers who were mailed, {overall.responders:,} responded."
    if overall.extra_responses is None:
        return [
            answered,
            "There was no control group, so the cause is unknown: some would have responded without the mailing.",
            "Next time, hold one back with `score --control`.",
        ]
    sentences = [
        answered,
        f"By the control group of {overall.control:,}, about "
        f"{overall.responders - overall.extra_responses.value:,.0f} of them would have responded anyway.",
    ]
    if overall.extra_profit is not None:
        sentences.append(f"After the cost of the pieces, the extra profit is {overall.extra_profit:+,.0f}.")
    return sentences


def summary_rows(review: Review) -> list[list[str]]:
    """The cells under `SUMMARY_HEADERS`."""
    overall = review.overall
    forecast = overall.forecast
    rate = _rate_format(overall)
    expected_rate = None if forecast.responses is None else forecast.responses / overall.mailed
    rows = [
        ("Responses", overall.responders, forecast.responses, ",.0f"),
        ("Response rate", overall.response_rate, expected_rate, rate),
        ("Response rate of the control group", overall.control_response_rate, None, rate),
        ("Extra responses", overall.extra_responses, forecast.extra_responses, "+,.0f"),
        ("Revenue", overall.revenue, None, ",.0f"),
        ("Extra revenue", overall.extra_revenue, None, "+,.0f"),
        ("Profit, counting every response", overall.profit, forecast.profit, ",.0f"),
        ("Extra profit", overall.extra_profit, forecast.extra_profit, "+,.0f"),
    ]
    return [[name, _cell(result, spec), _cell(hoped, spec)] for name, result, hoped, spec in rows if result is not None]


def decile_table(review: Review) -> tuple[list[str], list[list[str]]]:
    """Headers and rows, without the columns that nothing is known for."""
    rate = _rate_format(review.overall)

    def cells(number: int, own: Figures) -> dict[str, str]:
        expected = own.forecast.responses
        control_rate = own.control_response_rate
        return {
            "Decile": str(number),
            "Mailed": f"{own.mailed:,}",
            "Responded": _cell(own.response_rate and own.response_rate.value, rate),
            "Forecast": _cell(expected / own.mailed if expected is not None and own.mailed else None, rate),
            "Control": _cell(own.control or None, ","),
            "Control responded": _cell(control_rate and control_rate.value, rate),
            "Extra responses": _cell(own.extra_responses, "+,.0f"),
            "Extra profit": _cell(own.extra_profit, "+,.0f"),
            "Profit": _cell(None if review.overall.control else own.profit, ",.0f"),
        }

    rows = [cells(number, own) for number, own in review.deciles.items()]
    headers = [header for header in (rows[0] if rows else ()) if any(row[header] for row in rows)]
    return headers, [[row[header] for header in headers] for row in rows]


def as_json(review: Review) -> dict[str, Any]:
    """A figure that is not known is null, and one with an interval has `value`, `low` and `high`."""
    return {
        "headline": headline(review),
        "cause_known": review.overall.extra_responses is not None,
        **_plain(review.overall),
        "deciles": [{"decile": number, **_plain(own)} for number, own in review.deciles.items()],
        "unmatched_responses": review.unmatched_responses,
        "unmatched_amount": review.unmatched_amount,
        "warnings": review.warnings,
        "notes": review.notes,
    }


def _plain(value: Any) -> Any:
    return {name: _plain(member) for name, member in value._asdict().items()} if hasattr(value, "_asdict") else value


def _rate_format(overall: Figures) -> str:
    return ".2%" if overall.responders < 0.05 * overall.mailed else ".1%"


def _cell(figure: Estimate | float | None, spec: str) -> str:
    return "" if figure is None else format(figure, spec)
