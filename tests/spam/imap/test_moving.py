"""No way of moving mail, and no moment of failure, loses or doubles a message."""

import pytest

from mailmargin.spam.imap.account import Credentials, saved_account
from mailmargin.spam.imap.connection import ImapConnection
from mailmargin.support.errors import InputError

MOVED = {"MailmarginSpam", "MailmarginMoved"}


@pytest.mark.parametrize(("server", "left"), [("usual", []), ("no MOVE", []), ("no UIDPLUS", [MOVED | {"\\Deleted"}])])
def test_a_move_expunges_nothing_else_and_marks_nothing_read(new_person, server, left):
    person = new_person(server, junk="Mes pourriels & co")
    spam, deleted = person.receive(person.spam[20]), person.receive(person.spam[21], flags=["\\Deleted"])
    starred = person.receive(person.spam[22], flags=["\\Flagged"])
    for _ in range(2):
        person.run("--move", "--junk", "mes pourriels & CO")
    assert person.flags(spam, person.junk) == [MOVED]
    assert person.flags(spam) == left
    assert person.flags(deleted) == [{"\\Deleted"}]
    assert person.flags(starred) == [{"\\Flagged", "MailmarginSpam"}]
    assert not {"EXPUNGE", "CLOSE"} & set(person.relay.commands)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize(
    ("server", "command"),
    [("usual", "UID MOVE"), ("no MOVE", "UID COPY"), ("no MOVE", "\\Deleted"), ("no MOVE", "UID EXPUNGE")],
)
def test_a_move_that_is_cut_short_is_finished_by_the_next_run(new_person, server, command, moment):
    person = new_person(server)
    spam = person.receive(person.spam[20])
    person.relay.cut = (command, moment)
    assert "run the command again" in person.run("--move", status=1)
    assert person.flags(spam) or person.flags(spam, "Junk")
    person.run("--move")
    assert person.flags(spam, "Junk") == [MOVED]
    assert person.flags(spam) == []
    assert person.taught(spam) is None


def test_a_rescue_cancels_a_move_that_was_cut_short(new_person):
    person = new_person("no MOVE")
    spam = person.receive(person.spam[20])
    person.relay.cut = ("UID COPY", "after")
    person.run("--move", status=1)
    person.client.copy(list(person.find(spam, "Junk")), "INBOX")
    person.run("--move")
    assert person.taught(spam) == "ham"
    assert len(person.flags(spam)) == 2


def test_a_move_for_the_user_is_learnt_from_and_checks_the_numbering(person, home):
    (uid,) = person.find(person.ham[0])
    account = saved_account(home, None)
    with ImapConnection(account, Credentials(account)) as connection:
        validity = connection.select("INBOX").validity
        with pytest.raises(InputError, match="no longer"):
            connection.move_for_user("INBOX", validity + 1, uid, "Junk")
        assert [connection.move_for_user("INBOX", validity, uid, "Junk")] == list(person.find(person.ham[0], "Junk"))
    person.run()
    assert person.taught(person.ham[0]) == "spam"


def test_moving_needs_a_junk_folder(new_person):
    person = new_person(junk="Odd name")
    assert "name it with --junk" in person.run("--move", status=1)
    assert "'Odd name'" in person.run("--junk", "Spam", status=1)
    assert "different folders" in person.run("--junk", "inbox", status=1)
