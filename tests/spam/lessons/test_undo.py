import random

import numpy as np
import pytest

from mailmargin.spam import Filter, read_message
from mailmargin.spam.synthetic import synthetic_mail
from tests.spam.mail import TAUGHT, margins, odd, trained

DELIVERED = synthetic_mail(300, seed=3)


def relabel(spam_filter, raw, label, **options):
    message = read_message(raw)
    return spam_filter.relabel(message.identity, message.excerpt, label, **options)


def stored(spam_filter):
    return spam_filter.taught_labels(), spam_filter.status(), np.array(spam_filter.record()).tolist()


@pytest.mark.parametrize("user", [None, "ann"])
def test_a_chain_of_actions_is_taken_back_exactly(user):
    with trained(Filter()) as main:
        for raw, _ in DELIVERED:
            main.deliver(raw)
        main.deliveries.flush()
        spam_filter = main.for_user(user) if user else main
        spam_filter.learn(odd(0), "spam")
        draw, history = random.Random(0), []
        messages = [odd(0), odd(1), *(raw for raw, _ in TAUGHT[-2:] + DELIVERED[:6])]
        for _ in range(25):
            before = stored(spam_filter), margins(spam_filter), margins(main)
            label, typical = draw.choice(["spam", "ham", None]), draw.choice([None, True])
            if receipt := relabel(spam_filter, draw.choice(messages), label, typical=typical):
                history.append((receipt, before))
        for receipt, (state, own_margins, main_margins) in reversed(history):
            assert spam_filter.undo(receipt)
            assert stored(spam_filter) == state
            np.testing.assert_allclose([margins(spam_filter), margins(main)], [own_margins, main_margins], atol=1e-4)
        with Filter(user=user) as reopened:
            np.testing.assert_allclose(margins(reopened), margins(spam_filter), atol=1e-4)


def test_it_refuses_whole_if_someone_has_since_changed_one_of_the_lessons():
    spam_filter = trained()
    receipts = [relabel(spam_filter, odd(number), "spam") for number in (1, 2)]
    spam_filter.learn(odd(1), "ham")
    assert not spam_filter.undo(*receipts)
    assert [spam_filter.taught(odd(number)) for number in (1, 2)] == ["ham", "spam"]


@pytest.mark.parametrize("user", [None, "ann"])
def test_it_keeps_what_others_have_taught_since(user):
    spam_filter = trained().for_user(user) if user else trained()
    spam_filter.learn(odd(1), "spam")
    receipt = relabel(spam_filter, odd(1), "ham")
    spam_filter.learn(odd(2), "spam")
    assert receipt.label_before == "spam"
    assert spam_filter.undo(receipt)
    assert [spam_filter.classify(odd(number)).label for number in (1, 2)] == ["spam", "spam"]
