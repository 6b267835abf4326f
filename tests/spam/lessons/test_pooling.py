import pytest

from mailmargin.spam import Filter, Filters, read_message
from mailmargin.support.errors import InputError
from tests.spam.mail import odd, trained


def copy(number, of=1, sender="a@example.org"):
    """One message of a campaign."""
    return odd(of).replace(b"a@example.org", sender.encode()) + f"Offer {'xyzuvw'[number] * 8}\n".encode()


@pytest.fixture
def site():
    with trained() as main:
        yield main


def drag(site, users, label="spam"):
    for user in users:
        site.for_user(user).learn(copy("abcdef".index(user)), label)


def bystanders_margin(site):
    return site.for_user("bystander").classify(copy(5)).margin


def test_nothing_is_pooled_by_default(site):
    before = bystanders_margin(site)
    drag(site, "abcd")
    assert bystanders_margin(site) == before


def test_it_takes_a_quorum_of_different_users_on_the_same_text(site):
    site.pool.set_policy(3, [])
    before = bystanders_margin(site)
    for number in range(4):
        site.for_user("a").learn(copy(number) + b"again", "spam")
    drag(site, "b")
    site.for_user("c").learn(copy(2, of=2), "spam")
    assert bystanders_margin(site) == before
    drag(site, "c")
    assert site.pool.size() == 1
    assert site.for_user("bystander").classify(copy(5)).label == "spam" and before < site.thresholds.spam


def test_a_dissenter_cancels_a_vote(site):
    site.pool.set_policy(2, [])
    drag(site, "d", "ham")
    drag(site, "ab")
    assert site.pool.size() == 0
    drag(site, "c")
    assert site.pool.size() == 1


def test_one_user_cannot_ride_on_the_votes_of_others(site):
    site.pool.set_policy(3, [])
    drag(site, "ab")
    doctored = [copy(number, sender="The Director <director@firm.example>") for number in range(2, 5)]
    for raw in doctored:
        site.for_user("c").learn(raw, "spam")
    assert site.pool.size() == 1
    assert [site.taught(raw) for raw in doctored] == [None] * 3


@pytest.mark.parametrize("how", ["forget", "reverse", "policy", "undo"])
def test_a_lesson_that_loses_its_backing_is_erased(site, how):
    site.pool.set_policy(2, [])
    before = bystanders_margin(site)
    drag(site, "a")
    second = site.for_user("b")
    receipt = second.relabel(*identity_and_excerpt(copy(1)), "spam")
    assert site.taught(copy(0)) == "spam"
    {
        "forget": lambda: second.forget(copy(1)),
        "reverse": lambda: second.learn(copy(1), "ham"),
        "policy": lambda: site.pool.set_policy(3, []),
        "undo": lambda: second.undo(receipt),
    }[how]()
    assert (site.taught(copy(0)), site.pool.size()) == (None, 0)
    assert bystanders_margin(site) == pytest.approx(before, abs=0.05)


def identity_and_excerpt(raw):
    message = read_message(raw)
    return message.identity, message.excerpt


def test_a_teacher_never_overrules_the_postmaster_or_takes_their_lessons_away(site):
    site.pool.set_policy(None, ["A"])
    site.learn(odd(2), "ham")
    for raw in (odd(2), odd(3), odd(4)):
        site.for_user("a").learn(raw, "spam")
    site.for_user("b").learn(odd(5), "spam")
    assert [site.taught(odd(number)) for number in (2, 3, 4, 5)] == ["ham", "spam", "spam", None]
    site.learn(odd(3), "spam")
    site.pool.set_policy(None, [])
    assert [site.taught(odd(number)) for number in (2, 3, 4)] == ["ham", "spam", None]


def test_deleting_a_user_erases_their_pooled_text(cli, home):
    trained(Filter(home)).close()
    assert "by ann" in cli("spam", "pool", "--teacher", "Ann", "--agree", "2").stdout
    cli("spam", "learn", "--spam", "--user", "ann", stdin=odd(1))
    assert "1 pooled lesson." in cli("spam", "pool").stdout
    with Filters(home) as filters:
        filters.delete("ann")
    assert not any(odd(1)[-30:-1] in file.read_bytes() for file in home.iterdir() if file.is_file())
    assert "not a teacher" in cli("spam", "pool", "--drop-teacher", "bob", status=1).output
    assert "is off" in cli("spam", "pool", "--off").stdout


def test_a_quorum_of_one_is_refused(site):
    with pytest.raises(InputError, match="teacher"):
        site.pool.set_policy(1, [])


def test_a_repair_remembers_whose_a_pooled_lesson_is(cli):
    cli("spam", "pool", "--teacher", "a")
    cli("spam", "learn", "--spam", "--user", "a", stdin=copy(0))
    cli("spam", "repair")
    assert "1 pooled lesson" in cli("spam", "pool").output
    assert "is an old store" in cli("spam", "users", "delete", "a").stderr
    with Filter() as main:
        assert main.taught(copy(0)) is None


def test_a_site_that_is_moved_remembers_whose_a_pooled_lesson_is(site, tmp_path):
    site.pool.set_policy(None, ["a"])
    for number in (1, 2):
        site.for_user("a").learn(odd(number), "spam")
    site.export_lessons(tmp_path / "site.gz", all_users=True)
    new, in_use = Filter.in_memory(), Filter.in_memory()
    in_use.learn(odd(2), "spam")
    for importer in (new, in_use):
        importer.import_lessons(tmp_path / "site.gz")
    assert (new.pool.policy().is_on, in_use.pool.policy().is_on) == (True, False)
    for importer in (new, in_use):
        for number in (1, 2):
            importer.for_user("a").forget(odd(number))
    assert [importer.taught(odd(number)) for importer in (new, in_use) for number in (1, 2)] == [None] * 3 + ["spam"]
