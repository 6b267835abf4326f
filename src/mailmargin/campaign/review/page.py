"""A review as one page, in the look of the report."""

from mailmargin.campaign.report.charts import by_decile
from mailmargin.campaign.report.recommendation import Card, card
from mailmargin.campaign.report.templating import templates
from mailmargin.campaign.review import wording
from mailmargin.campaign.review.figures import Review


def render_review(review: Review, name: str) -> str:
    """`name` is that of the mail file."""
    return (
        templates()
        .get_template("results.html")
        .render(
            review=review,
            name=name,
            headline=wording.headline(review),
            explanation=wording.explanation(review),
            cards=_cards(review),
            summary_headers=wording.SUMMARY_HEADERS,
            summary=wording.summary_rows(review),
            deciles=wording.decile_table(review),
            charts=_charts(review),
        )
    )


def _cards(review: Review) -> list[Card]:
    overall = review.overall
    figures = [
        ("Extra responses", overall.extra_responses, "+,.0f"),
        ("Extra profit", overall.extra_profit, "+,.0f"),
        ("Profit, counting every response", overall.profit, ",.0f"),
    ]
    responses = Card("Responses", f"{overall.responders:,}", f"of {overall.mailed:,} who were mailed")
    return [responses, *(card(label, figure, spec) for label, figure, spec in figures if figure is not None)]


def _charts(review: Review) -> dict[str, str]:
    rates = {}
    expected_rates = {}
    uplifts = {}
    expected_uplifts = {}
    for number, own in review.deciles.items():
        if own.response_rate is None:
            continue
        rates[number] = own.response_rate
        if own.extra_responses is not None:
            uplifts[number] = own.extra_responses.times(1 / own.mailed)
        if own.forecast.responses is not None:
            expected_rates[number] = own.forecast.responses / own.mailed
        if own.forecast.extra_responses is not None:
            expected_uplifts[number] = own.forecast.extra_responses / own.mailed
    charts = {"rates": by_decile("Response rate", rates, expected_rates)} if rates else {}
    return charts | {"extra": by_decile("Uplift", uplifts, expected_uplifts)} if uplifts else charts
