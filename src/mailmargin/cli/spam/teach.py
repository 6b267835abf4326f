"""`spam train` and `spam learn`."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from mailmargin.cli.spam.inputs import NOTHING_READABLE, find_messages, read_piped, refuse_overlap
from mailmargin.cli.spam.options import Place, place_options
from mailmargin.cli.spam.printing import describe_readiness, describe_training
from mailmargin.spam.sources import MessageRef, read_each
from mailmargin.support.errors import InputError
from mailmargin.support.text import count, printable

if TYPE_CHECKING:
    from mailmargin.spam import Filter
    from mailmargin.spam.results import Label

_CHECKED_FOR_RULES = 100  # The first so many corrections, since each must be held in memory.


@click.command()
@click.option("--spam", multiple=True, metavar="PATH", help="Unwanted mail, such as your Junk folder.")
@click.option("--ham", multiple=True, metavar="PATH", help="Wanted mail, such as your archive.")
@click.option("--sent", multiple=True, metavar="PATH", help="Mail that you sent. Replies to it are always ham.")
@place_options
def train(place: Place, spam: tuple[str, ...], ham: tuple[str, ...], sent: tuple[str, ...]) -> None:
    """Learn from folders of sorted mail, adding to what is known.

    A PATH is an mbox, a Maildir, a folder of messages or one message. Each option may repeat.
    """
    from mailmargin.spam.verdicts.senders import PROPOSAL_SAMPLE, Senders, trust_advice

    if not (spam or ham or sent):
        raise click.UsageError("Name the mail to learn from, with --spam PATH and --ham PATH.")
    refuse_overlap(spam, ham)
    spam_mail, ham_mail = find_messages(spam, "Reading spam"), find_messages(ham, "Reading ham")
    sent_mail = _raws(find_messages(sent, "Reading sent mail"))
    recent_ham: deque[MessageRef] = deque(maxlen=PROPOSAL_SAMPLE)

    def lessons() -> Iterator[tuple[MessageRef, "Label"]]:
        yield from ((ref, "spam") for ref in spam_mail)
        for ref in ham_mail:  # Last, so that a message that is in both ends up as ham.
            recent_ham.append(ref)
            yield ref, "ham"

    with place.open() as spam_filter:
        senders = Senders(spam_filter)
        if spam or ham:
            if not (spam and ham):
                _require_lessons(spam_filter, "ham" if spam else "spam")
            click.echo(describe_training(spam_filter.train(lessons(), n_jobs=None)))
            click.echo(describe_readiness(spam_filter))
        if sent:
            click.echo(f"Noted {count(senders.record_sent(sent_mail), 'new sent message')}. Replies to them are ham.")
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
    raws = _raws(find_messages(paths, "Reading")) if paths else iter(read_piped())
    with place.open() as spam_filter:
        click.echo(_forget(spam_filter, raws) if forget else _learn(spam_filter, raws, "spam" if spam else "ham"))


def _raws(refs: Iterable[MessageRef]) -> Iterator[bytes]:
    return (raw for _, raw in read_each(refs))


def _require_lessons(spam_filter: "Filter", label: str) -> None:
    status = spam_filter.status()
    if not (status.spam if label == "spam" else status.ham) and not status.leans_on_main:
        raise InputError(f"The filter needs both spam and ham, and has no {label} yet. Add --{label} PATH.")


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
