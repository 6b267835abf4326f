"""The page on an IMAP account, against Dovecot."""

import signal
import socket
import subprocess
import sys

from mailmargin.spam.imap.account import PASSWORD_VARIABLE, save_account
from mailmargin.spam.inbox.mail.account import AccountMail
from tests.spam.dovecot import PASSWORD
from tests.spam.inbox.serving import MAIL, Inbox, account, connector, letter, until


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

    inbox.undo(inbox.post("mark", rows=[zebra["id"]], label="spam"))
    assert counts(server, login) == [131, 1]

    moved = inbox.post("move", rows=[zebra["id"]], to="junk")
    assert (counts(server, login), inbox.filter.taught(letter("zebra"))) == ([130, 2], "spam")
    assert inbox.get(f"messages/{zebra['id']}")["content"]["text"]
    assert "already in Junk" in inbox.post("move", rows=[zebra["id"]], to="junk")["text"]
    inbox.undo(moved)
    assert (counts(server, login), inbox.filter.taught(letter("zebra"))) == ([131, 1], None)

    inbox.post("move", rows=[yak["id"]], to="inbox")
    assert (counts(server, login), inbox.filter.taught(letter("yak"))) == ([132, 0], "ham")
    assert counts(server, login, "SEEN") == [0, 0]
    assert len(inbox.rows()) == 132


def test_dropped_sessions_are_renewed(serve, server):
    login, connections = server.new_login("Junk"), []
    server.fill(login, [letter("zebra")])
    inbox = serve(mail=AccountMail(connector(server, login, connections)), lessons=[])
    for connection in list(connections):
        connection._session._client.socket().shutdown(socket.SHUT_RDWR)
    assert inbox.content("zebra")["text"]
    with server.client(login) as client:
        client.append("INBOX", letter("yak"))
    until(lambda: "yak" in inbox.subjects() and not inbox.settled()["problem"])


def test_another_clients_moves_and_deletions_show(serve, server):
    login = server.new_login("Junk")
    server.fill(login, [letter("zebra"), letter("yak")])
    inbox = serve(mail=AccountMail(connector(server, login)), lessons=[])
    yak = inbox.find("yak")["id"]
    with server.client(login) as client:
        client.select_folder("INBOX")
        client.delete_messages(client.search(["SUBJECT", "zebra"]))
        client.move(client.search(["SUBJECT", "yak"]), "Junk")
    until(lambda: [row["in_junk"] for row in inbox.rows()] == [True])
    assert inbox.subjects() == ["yak"] and inbox.get(f"messages/{yak}")["subject"] == [["yak", ""]]


def test_a_move_whose_message_was_then_deleted_does_not_jam_undo(serve, server):
    login = server.new_login("Junk")
    server.fill(login, [letter("zebra")])
    inbox = serve(mail=AccountMail(connector(server, login)), lessons=[])
    moved = inbox.post("move", rows=[0], to="junk")
    with server.client(login) as client:
        client.select_folder("Junk")
        client.delete_messages(client.search())
        client.expunge()
    assert inbox.undo(moved)["text"].startswith("Undone in part") and inbox.filter.taught(letter("zebra")) is None


def test_an_account_without_junk_says_how_to_name_one(serve, server):
    login = server.new_login("Drafts")
    server.fill(login, [letter("zebra")])
    inbox = serve(mail=AccountMail(connector(server, login)), lessons=[])
    assert "--junk" in inbox.post("move", 400, rows=[0], to="junk")["error"]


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
                assert inbox.subjects() == ["zebra"]
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0
