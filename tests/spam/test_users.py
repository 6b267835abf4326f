import numpy as np
import pytest

from mailmargin.spam import Filter, Filters, read_message
from mailmargin.support.errors import InputError
from tests.spam.mail import TAUGHT, UNSEEN, margins, odd, trained


@pytest.fixture
def filters():
    with Filters() as filters:
        trained(filters.get())
        yield filters


def test_the_main_model_answers_for_a_user_with_no_lessons(filters):
    assert filters.get("ann").classify(odd(1)) == filters.get().classify(odd(1))
    assert filters.get("ann").status().ready
    assert filters.users() == []


def test_one_users_lessons_change_nobody_elses_verdicts(filters):
    filters.get("bob").learn(odd(2), "ham")
    before = [filters.get(name).classify(odd(1)) for name in (None, "bob", "new")]
    filters.get("Ann").learn(odd(1), "spam")
    assert filters.get("ann").classify(odd(1)).label == "spam"
    assert [filters.get(name).classify(odd(1)) for name in (None, "bob", "new")] == before
    assert [user[:3] for user in filters.users()] == [("ann", 1, 0), ("bob", 0, 1)]


def test_a_user_stops_leaning_once_their_own_model_is_better(filters):
    contrary = [(raw, "ham" if label == "spam" else "spam") for raw, label in TAUGHT]
    user = trained(filters.get("ann"), contrary[:60])
    assert user.status().leans_on_main
    user.train(contrary)
    assert not user.status().leans_on_main
    np.testing.assert_allclose(margins(user), -margins(filters.get()), atol=0.1)


def test_lessons_from_before_the_main_model_was_trained_are_fitted_to_it():
    with Filters() as filters:
        for raw in [raw for raw, label in UNSEEN if label == "spam"][:10]:
            filters.get("ann").learn(raw, "spam")
        trained(filters.get())
        assert abs(margins(filters.get("ann"), TAUGHT) - margins(filters.get(), TAUGHT)).mean() < 0.05


def test_a_lesson_from_elsewhere_takes_effect_at_once(filters):
    filters.get("ann")
    assert filters.ready("ann").classify(read_message(odd(1))).label != "spam"
    with Filter(user="ann") as elsewhere:
        elsewhere.learn(odd(1), "spam")
    assert filters.ready("ann") is None
    assert filters.get("ann").classify(odd(1)).label == "spam"


def test_a_deleted_user_starts_again(filters, home):
    with Filter(user="ann") as elsewhere:
        elsewhere.learn(odd(1), "spam")
        assert filters.delete("ann")
        assert not filters.delete("ann")
        assert not any(b"Odd 1" in file.read_bytes() for file in home.iterdir())
        filters.get("ann").learn(odd(2), "spam")
        assert [elsewhere.classify(odd(n)).label == "spam" for n in (1, 2)] == [False, True]


def test_users_are_evicted_and_come_back(filters):
    with Filters(memory=500_000) as small:
        for number in range(5):
            small.get(f"user{number}").learn(odd(number), "spam")
            small.get(f"user{number}")
        assert [small.ready(f"user{number}") is None for number in (0, 4)] == [True, False]
        assert small.get("user0").classify(odd(0)).label == "spam"


def test_a_name_never_reaches_outside_the_store(filters, home):
    before = set(home.parent.rglob("*"))
    for name in ("../../x", "/tmp/x", "a'; DROP TABLE lessons; --"):
        assert filters.get(name).learn(odd(1), "spam")
    assert set(home.parent.rglob("*")) == before
    for name in ("", " ", "a\0b", "a\nb", "x" * 300):
        with pytest.raises(InputError):
            filters.get(name)
