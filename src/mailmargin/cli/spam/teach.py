"""`spam train` and `spam learn`."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.inputs import NOTHING_READABLE, find_messages, mixed_mail_error, read_piped, with_progress
from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.printing import describe_readiness, describe_training
from mailmargin.spam.sources import MessageRef, read_each
from mailmargin.spam.sources.sorting import Reason, SortedMail, holds_junk, mixes_junk_with_other_mail
from mailmargin.support.errors import InputError
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam import Filter
    from mailmargin.spam.results import Label

_CHECKED_FOR_RULES = 100  # The first so many corrections, since each must be held in memory.

# What is said of the messages that did not simply get the label of their path.
_EXCEPTIONS: dict[Reason, str] = {
    "junk": "Learnt as spam, since Gmail's label or the mailbox's name says so: {} among the ham.",
    "also in Junk": "Learnt as spam, since a copy lies in Junk: {} met under both labels.",
    "also named as spam": "Learnt as ham, since no copy lies in a Junk folder: {} met under both labels.",
    "gone": "Left out: {} marked as deleted or moved.",
    "bin": "Left out: {} in Trash.",
    "drafts": "Left out: {} in Drafts.",
    "aside": "Left out: {} in folders such as Quarantine, which may hold either kind. Name them to learn from them.",
    "not in Gmail's Spam": "Left out: {} that Gmail did not label Spam. Name a whole Takeout file with --ham.",
}


@click.command()
@click.option("--spam", multiple=True, metavar="PATH", help="Unwanted mail, such as your Junk folder.")
@click.option("--ham", multiple=True, metavar="PATH", help="Wanted mail, such as your archive.")
@click.option("--sent", multiple=True, metavar="PATH", help="Mail that you sent. Replies to it are always ham.")
@place_options
def train(place: Place, spam: tuple[str, ...], ham: tuple[str, ...], sent: tuple[str, ...]) -> None:
    """Learn from folders of sorted mail, adding to what is known.

    A PATH is an mbox, a Maildir, a folder of messages or one message. Each option may repeat.
    A Gmail Takeout file has both kinds: name it with --ham, and its labels are obeyed.
    """
    from mailmargin.spam.verdicts.senders import PROPOSAL_SAMPLE, Senders, trust_advice

    if not (spam or ham or sent):
        raise click.UsageError("Name the mail to learn from, with --spam PATH and --ham PATH.")
    mail = SortedMail(spam, ham)
    named_sent = find_messages(sent, "Reading sent mail")
    recent_ham: deque[MessageRef] = deque(maxlen=PROPOSAL_SAMPLE)

    def lessons() -> Iterator[tuple[MessageRef, "Label"]]:
        for label, ref in with_progress(iter(mail), "Reading"):
            if label == "ham":
                recent_ham.append(ref)
            yield ref, label

    with place.open() as spam_filter:
        senders = Senders(spam_filter)
        if spam or ham:
            _require_both_labels(spam_filter, spam, ham)
            click.echo(describe_training(spam_filter.train(lessons(), n_jobs=None, screen=mail.settle)))
            for reason, sentence in _EXCEPTIONS.items():
                if mail.exceptions[reason]:
                    click.echo(sentence.format(count(mail.exceptions[reason], "message")))
            click.echo(describe_readiness(spam_filter))
        if sent or mail.sent:
            noted = senders.record_sent(_raws(itertools.chain(named_sent, mail.sent)))
            click.echo(f"Noted {count(noted, 'new sent message')}. Replies to them are ham.")
        if server := senders.propose_server(_raws(recent_ham)):
            click.echo(f"Accepting senders takes a server that vouches for them. {trust_advice(server)}")


@click.command()
@click.option("--spam", is_flag=True, help="The messages are unwanted.")
@click.option("--ham", is_flag=True, help="The messages are wanted.")
@click.option("--forget", is_flag=True, help="Undo their lessons, and erase the stored text.")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@place_options
def learn(place: Place, spam: bool, ham: bool, forget: bool, paths: tuple[str, ...]) -> None:
    """Correct the filter. It is safe to repeat.

    Without a PATH, the message is read from standard input.
    """
    if spam + ham + forget != 1:
        raise click.UsageError("Give one of --spam, --ham and --forget.")
    for path in paths:
        if (ham or (spam and os.path.isfile(path))) and mixes_junk_with_other_mail(path):
            raise mixed_mail_error(path)
    raws = _raws(find_messages(paths, "Reading")) if paths else iter(read_piped())
    with place.open() as spam_filter:
        click.echo(_forget(spam_filter, raws) if forget else _learn(spam_filter, raws, "spam" if spam else "ham"))


def _raws(refs: Iterable[MessageRef]) -> Iterator[bytes]:
    return (raw for _, raw in read_each(refs))


def _require_both_labels(spam_filter: "Filter", spam: tuple[str, ...], ham: tuple[str, ...]) -> None:
    if spam and ham:
        return
    status = spam_filter.status()
    if status.leans_on_main:
        return
    if not ham and not status.ham:
        raise InputError("The filter needs both spam and ham, and has no ham yet. Add --ham PATH.")
    if not spam and not status.spam and not any(map(holds_junk, ham)):
        raise InputError("The filter needs both spam and ham, and has no spam yet. Add --spam PATH.")


def _learn(spam_filter: "Filter", raws: Iterator[bytes], label: "Label") -> str:
    first = list(itertools.islice(raws, _CHECKED_FOR_RULES))
    if not first:
        raise InputError(NOTHING_READABLE)
    training = spam_filter.learn_many(((raw, label) for raw in itertools.chain(first, raws)), n_jobs=None)
    _warn_of_rules(spam_filter, first, label)
    known = f"; {training.known:,} known already" if training.known else ""
    return f"Learnt {count(training.added + training.relabelled, 'message')} as {label}{known}."


def _warn_of_rules(spam_filter: "Filter", raws: list[bytes], label: "Label") -> None:
    from mailmargin.spam import read_message

    rulings = filter(None, (spam_filter.ruling(read_message(raw)) for raw in raws))
    for ruling in sorted({ruling for ruling in rulings if ruling.label != label}):
        warning = f"A rule still makes this {ruling.label}: {printable(ruling.reason)}."
        click.echo(f"{warning} See: mailmargin spam senders --help", err=True)


def _forget(spam_filter: "Filter", raws: Iterator[bytes]) -> str:
    forgotten = [spam_filter.forget(raw) for raw in raws]
    unknown = f"; {forgotten.count(False):,} had not been taught" if not all(forgotten) else ""
    return f"Forgot {count(sum(forgotten), 'message')}{unknown}."
