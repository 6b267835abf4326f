"""What version 0.1.0 stored is still understood."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from mailmargin.spam.imap.account import Account, journal_path
from mailmargin.spam.sync.journal import Copy, History, State
from mailmargin.spam.sync.journal_file import make_private_folder, open_journal
from mailmargin.spam.sync.keys import OPENING_BYTES, keys_of

FORMAT_1 = Path(__file__).with_name("journal-1.sqlite")


def test_a_journal_of_format_1_opens_and_still_knows_its_message():
    raw = b"Received: by mx.example\r\nFrom: ann@example.org\r\nSubject: Synthetic\r\n\r\nHello.\r\n"
    key = keys_of(raw).delivery
    with open_journal(FORMAT_1, rehearsal=True) as journal:
        assert journal.folders()["INBOX"] == ("inbox", True, (7, 0, None))
        assert journal.copies_of(key) == [
            Copy("INBOX", 3, "inbox", State.WAITING, key, None, 1_700_000_000, None, "spam", moving=True)
        ]
        assert journal.history(key) == History("junk", rescued=True)


def test_a_long_message_that_format_1_saw_in_junk_is_rescued(new_person, home):
    person = new_person()
    long = person.receive(person.spam[20] + b"Lorem ipsum dolor.\n" * (OPENING_BYTES // 10), "Junk")
    (uid,) = person.find(long, "Junk")
    person.client.normalise_times = False
    reply = person.client.fetch([uid], ["INTERNALDATE", "BODY.PEEK[]"])[uid]
    key, arrived = keys_of(reply[b"BODY[]"], limit=None).delivery, int(reply[b"INTERNALDATE"].timestamp())
    path = journal_path(Account("127.0.0.1", person.login), home, None)
    make_private_folder(path.parent)
    with closing(sqlite3.connect(shutil.copy(FORMAT_1, path))) as database, database:
        validity = person.client.folder_status("Junk")[b"UIDVALIDITY"]
        database.execute("INSERT OR REPLACE INTO folders VALUES ('junk', 'Junk', ?, ?, 1)", (validity, uid))
        database.execute("INSERT INTO copies VALUES ('junk', ?, ?, ?, NULL, NULL, 0)", (uid, key, arrived))
        database.execute("INSERT INTO history VALUES (?, 'junk', 0, ?)", (key, arrived))
    person.drag(long, "Junk", "INBOX")
    person.run("--move")
    assert person.taught(long) == "ham" and person.flags(long)
