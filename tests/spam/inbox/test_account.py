"""The page on an IMAP account, against Dovecot."""

import signal
import socket
import subprocess
import sys

import pytest

from mailmargin.spam.imap.account import PASSWORD_VARIABLE, Account, Secret, save_account
from mailmargin.spam.imap.connection import ImapConnection
from mailmargin.spam.inbox.mail import AccountMail
from tests.spam.dovecot import PASSWORD, dovecot
from tests.spam.inbox.serving import MAIL, Inbox, letter


@pytest.fixture(scope="module")
def server():
    with dovecot() as running:
        yield running


def account(server, login):
    return Account("127.0.0.1", login, port=server.tls_port, ca_file=str(server.certificate))


def connector(server, login, made=None):
    def connect():
        connection = ImapConnection(account(server, login), lambda: Secret(PASSWORD, is_token=False))
        if made is not None:
            made.append(connection)
        return connection

    return connect


def counts(server, login, *criteria):
    with server.client(login) as client:
        return [client.select_folder(name) and len(client.search(criteria or "ALL")) for name in ("INBOX", "Junk")]


def test_only_the_move_key_moves_mail(serve, server):
    login = server.new_login("Junk")
    server.fill(login, [*(raw for raw, _ in MAIL), letter("zebra")], flags="")
    server.fill(login, [letter("yak")], "Junk", flags="")
    inbox = serve(mail=AccountMail(connector(server, login)))
    zebra, yak = inbox.find("zebra"), inbox.find("yak")
    assert (len(inbox.rows()), zebra["in_junk"], yak["in_junk"]) == (132, False, True)

    inbox.post("mark", rows=[zebra["id"]], label="spam")
    inbox.post("undo")
    assert counts(server, login) == [131, 1]

    inbox.post("move", rows=[zebra["id"]])
    assert (counts(server, login), inbox.filter.taught(letter("zebra"))) == ([130, 2], "spam")
    assert inbox.get(f"messages/{zebra['id']}")["content"]["text"]
    inbox.post("undo")
    assert (counts(server, login), inbox.filter.taught(letter("zebra"))) == ([131, 1], None)

    inbox.post("move", rows=[yak["id"]])
    assert (counts(server, login), inbox.filter.taught(letter("yak"))) == ([132, 0], "ham")
    assert counts(server, login, "SEEN") == [0, 0]


def test_a_dropped_session_is_renewed_and_a_deleted_message_says_so(serve, server):
    login, connections = server.new_login("Junk"), []
    files = server.fill(login, [letter("zebra"), letter("yak")])
    inbox = serve(mail=AccountMail(connector(server, login, connections)), lessons=[])
    connections[0]._session._client.socket().shutdown(socket.SHUT_RDWR)
    files[1].unlink()
    assert inbox.get(f"messages/{inbox.find('zebra')['id']}")["problem"] is None
    assert "no longer in INBOX" in inbox.get(f"messages/{inbox.find('yak')['id']}")["problem"]


def test_an_account_without_junk_says_how_to_name_one(serve, server):
    login = server.new_login("Drafts")
    server.fill(login, [letter("zebra")])
    inbox = serve(mail=AccountMail(connector(server, login)), lessons=[])
    assert "--junk" in inbox.post("move", 400, rows=[0])["error"]


def test_without_a_path_the_command_opens_the_saved_account(server, home, monkeypatch):
    login = server.new_login("Junk")
    server.fill(login, [letter("zebra")])
    save_account(account(server, login), home, None)
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    command = [sys.executable, "-m", "mailmargin", "spam", "inbox", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            inbox = Inbox(process.stdout.readline().strip(), None)
            with inbox.http:
                assert [row["subject"] for row in inbox.rows()] == ["zebra"]
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0
