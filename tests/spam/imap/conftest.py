from contextlib import ExitStack

import pytest

from mailmargin.spam import Filter
from mailmargin.spam.imap.account import PASSWORD_VARIABLE
from mailmargin.spam.synthetic import synthetic_mail
from tests.spam.dovecot import PASSWORD, dovecot
from tests.spam.imap.relay import relay_to

CONFIGURATIONS = {
    "usual": "",
    "no MOVE": "imap_capability = IMAP4rev1 MULTIAPPEND LITERAL+ UIDPLUS",
    "no UIDPLUS": "imap_capability = IMAP4rev1 MULTIAPPEND LITERAL+",
}


class Person:
    """Someone with a mail client and an account that holds some read ham and some Junk."""

    def __init__(self, server, client, login, relay, cli, junk):
        self.server, self.client, self.login, self.relay, self.cli, self.junk = server, client, login, relay, cli, junk
        mail = synthetic_mail(120, seed=3)
        self.spam, self.ham = ([raw for raw, label in mail if label == wanted] for wanted in ("spam", "ham"))
        client.create_folder(junk)
        client.multiappend(junk, self.spam[:20])
        client.multiappend("INBOX", [{"msg": raw, "flags": ["\\Seen"]} for raw in self.ham[:20]])
        # So few lessons would leave the filter unsure of everything.
        cli("spam", "settings", "--ham-threshold", "0", "--spam-threshold", "0")
        self.account = ["--host", "127.0.0.1", "--port", relay.port, "--security", "none", "--login", login]

    def run(self, *options, status=0):
        return self.cli("spam", "imap", *self.account, *options, status=status).output

    def sync(self, *options, status=0):
        """`spam sync` on the server's own files."""
        return self.cli("spam", "sync", self.server.maildir(self.login), *options, status=status).output

    def receive(self, raw, folder="INBOX", flags=(), when=None):
        self.client.append(folder, raw, flags, when)
        return raw

    def find(self, raw, folder="INBOX"):
        """The flags of each copy of a message in a folder, by UID. The folder stays selected."""
        self.client.select_folder(folder)
        replies = self.client.fetch(self.client.search(), ["FLAGS", "BODY.PEEK[]"])
        return {
            uid: {flag.decode() for flag in reply[b"FLAGS"]} - {"\\Recent"}
            for uid, reply in replies.items()
            if reply[b"BODY[]"].splitlines() == raw.splitlines()
        }

    def flags(self, raw, folder="INBOX"):
        return list(self.find(raw, folder).values())

    def drag(self, raw, source, target):
        self.client.move(list(self.find(raw, source)), target)

    def taught(self, raw):
        with Filter() as spam_filter:
            return spam_filter.taught(raw)


@pytest.fixture(scope="package")
def servers():
    with ExitStack() as stack:
        yield {name: stack.enter_context(dovecot(extra)) for name, extra in CONFIGURATIONS.items()}


@pytest.fixture
def new_person(servers, cli, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    with ExitStack() as stack:

        def make(kind="usual", junk="Junk"):
            server = servers[kind]
            login = server.new_login()
            client, relay = stack.enter_context(server.client(login)), stack.enter_context(relay_to(server.port))
            return Person(server, client, login, relay, cli, junk)

        yield make


@pytest.fixture
def person(new_person):
    """After the first run."""
    person = new_person()
    person.run()
    return person
