from mailmargin.spam.inbox.mail.local import _junk_beside


def test_only_a_mailbox_is_offered_as_the_junk_folder(tmp_path):
    for name in ("Inbox", "Junk.msf", "spam.pdf"):
        (tmp_path / name).touch()
    assert _junk_beside([str(tmp_path / "Inbox")]) is None
    (tmp_path / "Junk").touch()
    assert _junk_beside([str(tmp_path / "Inbox")]) == str(tmp_path / "Junk")
