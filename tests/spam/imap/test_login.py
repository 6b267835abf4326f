import json
import sqlite3
import stat
from contextlib import closing

import pytest

from mailmargin.spam.imap.account import (
    PASSWORD_VARIABLE,
    TOKEN_VARIABLE,
    Account,
    Credentials,
    resolve_account,
    saved_account,
)
from mailmargin.spam.imap.folders import find_folders
from mailmargin.spam.sync.choices import Choices
from tests.spam.dovecot import PASSWORD


@pytest.fixture
def server(servers):
    return servers["usual"]


@pytest.fixture
def sign_in(cli, server, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)

    def run(*options, status=0):
        account = ["--host", "127.0.0.1", "--port", server.tls_port, "--login", server.new_login()]
        return cli("spam", "imap", *account, *options, status=status).output

    return run


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_certificates_are_checked(sign_in, server, security):
    options = ["--security", security, "--port", server.tls_port if security == "tls" else server.port]
    assert "not trusted" in sign_in(*options, status=1)
    assert "mismatch" in sign_in(*options, "--ca-file", server.certificate, "--host", "localhost", status=1)
    assert "Inbox: INBOX" in sign_in(*options, "--ca-file", server.certificate)


def test_a_secret_comes_from_a_command_or_the_environment_and_is_never_saved(
    sign_in, server, home, tmp_path, monkeypatch
):
    trust = ["--ca-file", server.certificate]
    (tmp_path / "secret").write_text(f"{PASSWORD}\nurl: example.org\n")
    monkeypatch.delenv(PASSWORD_VARIABLE)
    assert PASSWORD_VARIABLE in sign_in(*trust, status=1)
    assert "gave no secret" in sign_in(*trust, "--password-command", "exit 3", status=1)
    assert "refused to sign in" in sign_in(*trust, "--password-command", "echo wrông", status=1)
    sign_in(*trust, "--password-command", f"cat {tmp_path}/secret")
    sign_in(*trust, "--token-command", f"cat {tmp_path}/secret")
    monkeypatch.setenv(TOKEN_VARIABLE, PASSWORD)
    sign_in(*trust)
    assert "method=XOAUTH2" in (server.root / "log").read_text()
    for file in (home / "imap").iterdir():
        assert PASSWORD.encode() not in file.read_bytes()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_no_argument_takes_a_password(sign_in):
    assert "No such option" in sign_in("--password", "hunter2", status=2)
    assert "hunter2" not in sign_in("--host", "imaps://ann:hunter2@127.0.0.1", status=1)


def test_a_prompt_asks_once():
    answers = iter(["first", "second"])
    credentials = Credentials(Account("imap.example.org", "ann"), lambda: next(answers))
    assert credentials() == credentials() == ("first", False)


def test_a_saved_password_command_never_serves_another_account():
    saved = Account("imap.example.org", "ann", password_command="pass mail", junk="Bulk")
    assert resolve_account(saved, junk="Spam").password_command == "pass mail"
    assert resolve_account(saved, token_command="token").password_command is None
    assert resolve_account(saved, host="other.example", login="ann") == Account("other.example", "ann")


def test_newer_or_damaged_files_are_refused(person, home):
    with closing(sqlite3.connect(journal := next((home / "imap").glob("*.sqlite")))) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer Mailmargin" in person.run(status=1)
    journal.write_bytes(b"not a database" * 100)
    assert "delete it" in person.run(status=1)
    settings = next((home / "imap").glob("*.json"))
    settings.write_text(json.dumps({"format": 1, "account": {"host": "imap.example.org", "login": "ann"}}))
    assert saved_account(home, None) == Account("imap.example.org", "ann")
    for text, problem in [('{"format": 99}', "newer Mailmargin"), ("[", "damaged")]:
        settings.write_text(text)
        assert problem in person.run(status=1)


def test_folders_are_found_by_attribute_before_name():
    listing = [((), b".", "INBOX.Spam"), ((b"\\Junk",), b".", "Pourriels"), ((), b".", "INBOX.Sent Items")]
    listing += [((b"\\Trash",), b".", "Odd"), ((), b".", "Odd.Old"), ((), b".", "Shared.Sales"), ((), b".", "Bulk")]
    folders = find_folders(listing, Choices(), foreign=["Shared."])
    assert folders.junk == "Pourriels"
    assert [folder.role for folder in folders.all] == ["inbox", "junk", "junk", "sent", "bin", "bin", "aside"]
    assert find_folders(listing[2:], Choices()).junk == "Bulk"
