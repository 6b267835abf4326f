"""What a site of 200 users gains by pooling their corrections."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from benchmarks import data
from benchmarks.harness import print_table
from mailmargin.spam import Filter

USERS = [f"user{number}" for number in range(200)]
MESSAGES = 6000  # The first of each corpus.
OPENING_LESSONS = 200  # Of each label, for the main model.
MESSAGES_A_DAY = 100
DRAGGED = 0.5  # Of missed spam.
RESCUED = 0.25  # Of junked ham.
# Each policy's quorum and teachers. With None, every correction is taught to the main model and nobody has their own.
POLICIES = {
    "Off": (None, []),
    "3 users agree": (3, []),
    "2 users agree": (2, []),
    "20 named teachers": (None, USERS[:20]),
    "Both of the last two": (2, USERS[:20]),
    "One model for everyone": None,
}

Mail = Sequence[tuple[bytes, str]]


def run(full: bool) -> None:
    names = ("spamassassin", "enron1", *(("trec06p", "enron2") if full else ()))
    corpora = [[(path.read_bytes(), label) for label, path in data.corpus(name)[:MESSAGES]] for name in names]
    print_table(
        f"Spam missed / ham junked, when the mail is dealt to {len(USERS)} users who correct some mistakes",
        ["Pooling", *names],
        _rows(corpora),
    )


def _rows(corpora: Sequence[Mail]) -> Iterator[list[str]]:
    for title, policy in POLICIES.items():
        results = [live(mail, policy) for mail in corpora]
        yield [title, *(f"{result['spam', False]} / {result['ham', True]}" for result in results)]
    totals = [{label: result[label, True] + result[label, False] for label in ("spam", "ham")} for result in results]
    yield ["Delivered", *(f"{total['spam']:,} / {total['ham']:,}" for total in totals)]


def live(mail: Mail, policy: tuple[int | None, list[str]] | None) -> Counter[tuple[str, bool]]:
    """Counts by true label and by whether the message was junked."""
    seen: Counter[str] = Counter()
    for _, label in mail:
        seen[label] += 1
        if min(seen["spam"], seen["ham"]) >= OPENING_LESSONS:
            break
    draws = random.Random(0)
    results: Counter[tuple[str, bool]] = Counter()
    with Filter.in_memory() as main:
        main.train(mail[: seen.total()])
        filters = [main if policy is None else main.for_user(user) for user in USERS]
        if policy is not None:
            main.pool.set_policy(*policy)
        for first in range(seen.total(), len(mail), MESSAGES_A_DAY):
            corrections = []
            for raw, label in mail[first : first + MESSAGES_A_DAY]:
                spam_filter, draw = draws.choice(filters), draws.random()
                is_junked = spam_filter.deliver(raw).label == "spam"
                results[label, is_junked] += 1
                if is_junked != (label == "spam") and draw < (RESCUED if is_junked else DRAGGED):
                    corrections.append((spam_filter, raw, label))
            for spam_filter, raw, label in corrections:
                spam_filter.learn(raw, label)
    return results
