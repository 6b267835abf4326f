"""`spam status`."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.meaning import describe_meaning
from mailmargin.cli.spam.options import Place, place_options, report_format
from mailmargin.cli.spam.printing import describe_thresholds, percent, print_facts
from mailmargin.spam.verdicts.as_json import json_safe
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam.results import Status
    from mailmargin.spam.verdicts.senders import Senders


@click.command()
@report_format
@place_options
def status(place: Place, form: str) -> None:
    """Say what the filter knows and needs, and how well it should do."""
    from mailmargin.spam.verdicts.senders import Senders

    with place.open() as spam_filter:
        state, senders = spam_filter.status(), Senders(spam_filter)
        meaning = spam_filter.meaning.status()
        if form == "json":
            in_force = senders.in_force()
            rules = {
                "accepted_senders": len(in_force.accepted),
                "trusted_servers": sorted(in_force.servers),
                "accepted_senders_off": senders.why_off(),
                "blocked_senders": len(in_force.blocked),
                "sent_messages": len(in_force.sent),
            }
            click.echo(json.dumps(json_safe(state) | rules | {"meaning": json_safe(meaning)}))
            return
        click.secho("Ready." if state.ready else "Not ready.", fg="green" if state.ready else "yellow", bold=True)
        click.echo(f"{printable(state.advice)}\n")
        about_meaning = [] if meaning is None else [("Meaning", describe_meaning(meaning))]
        print_facts([*_describe_lessons(state), *about_meaning, *_describe_rules(senders)])
    if (prediction := state.prediction) is not None:
        click.echo(f"\nPredicted for new mail, from {prediction.messages:,} lessons scored without their labels:")
        print_facts(
            [
                ("Ham misfiled", percent(prediction.ham_misfiled)),
                ("Spam missed", percent(prediction.spam_missed)),
                ("Unsure", percent(prediction.unsure)),
                ("1-AUC", percent(prediction.one_minus_auc, 3)),
            ]
        )
    elif state.spam or state.ham:
        click.echo(f"\nNo prediction for new mail. {state.why_no_prediction}")
    if delivered := state.recent.delivered:
        click.echo(f"\nOf the last {count(delivered, 'delivered message')}, near copies aside:")
        print_facts(
            [
                ("Called spam", f"{state.recent.spam / delivered:.1%}; {state.recent.rescued:,} since taught as ham"),
                ("Unsure", f"{state.recent.unsure / delivered:.1%}"),
                ("Dragged to Junk", f"{state.recent.dragged:,}"),
            ]
        )
        if place.user is None and _has_users(place):
            click.echo("Users' drags and rescues teach their own models, and are counted by: mailmargin spam stats")


def _has_users(place: Place) -> bool:
    from mailmargin.spam import Filters

    with Filters(place.home, store=place.store) as filters:
        return bool(filters.users())


def _describe_lessons(state: "Status") -> Iterable[tuple[str, str]]:
    yield "Lessons", f"{state.spam:,} spam, {state.ham:,} ham"
    if state.provisional:
        yield "Provisional", f"{state.provisional:,} more, from delivered mail that nobody corrected"
    yield "Last lesson", f"{state.last_lesson.astimezone():%Y-%m-%d %H:%M:%S %Z}" if state.last_lesson else "never"
    if state.leans_on_main:
        yield "Model", "leans on the main model until this user's own is better"
    yield "Thresholds", describe_thresholds(state.thresholds)


def _describe_rules(senders: "Senders") -> Iterable[tuple[str, str]]:
    rules = senders.in_force()
    if why_off := senders.why_off():
        yield "Accepted senders", f"off. {why_off}"
    else:
        servers = " or ".join(sorted(rules.servers))
        yield "Accepted senders", f"on: {len(rules.accepted):,} listed, when {servers} vouches for them"
    if rules.blocked:
        yield "Blocked senders", f"{len(rules.blocked):,} listed"
    if rules.exempt:
        yield "Exempt", "all of this user's mail is ham"
    if sent := len(rules.sent):
        yield "Replies", f"on: replies to {count(sent, 'sent message')} are ham"
    else:
        yield "Replies", "off. No sent mail is known. Add it with: mailmargin spam train --sent PATH"
