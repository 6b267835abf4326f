from pathlib import Path

from mailmargin.spam.imap.evidence import delivery_key
from mailmargin.spam.imap.journal import Copy, Move, open_journal


def test_a_ledger_of_format_1_opens_and_still_knows_its_message():
    key = delivery_key(b"Received: by mx.example\r\nFrom: ann@example.org\r\nSubject: Synthetic\r\n\r\nHello.\r\n")
    with open_journal(Path(__file__).with_name("journal-1.sqlite"), rehearsal=True) as journal:
        assert journal.open_folder("inbox", "INBOX", 7) == (3, True)
        assert journal.copies_of(key) == [Copy("inbox", 3, key, 1_700_000_000, None, "spam", Move.STARTED)]
        assert journal.history(key) == ("junk", True)
