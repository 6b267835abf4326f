"""The files in deploy/, run by the programs that they configure."""

import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from benchmarks.daemon import daemon, free_port
from benchmarks.harness import program
from mailmargin.spam import Filter
from mailmargin.spam.imap.keywords import MOVED
from tests.spam.serve import mail_system
from tests.spam.serve.filters import note, train
from tests.spam.serve.mail_system import DOMAIN, GROUP, Mailbox, send, through_exim

FORGED = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=99.0\n"


def verdict_headers(text):
    return re.findall(r"X-Spam-(?:Status|Flag): \w+", text if isinstance(text, str) else text.decode())


@pytest.fixture(scope="module")
def system():
    mail_system.needs_root()
    with mail_system.installed(free_port()) as site, ExitStack() as service:
        spam, ham = train(site.root / "home")
        arguments = re.search(r"ExecStart=\S+ spam serve (.*)", site.shipped("systemd/mailmargin.service"))[1].split()

        def start():
            service.enter_context(daemon(*arguments, "--home", site.root / "home", group=GROUP))

        start()
        with (
            mail_system.postfix(site) as (smtp, milter),
            mail_system.dovecot(site) as imap,
            mail_system.spamass_milter(site),
        ):
            yield SimpleNamespace(
                site=site, smtp=smtp, milter=milter, imap=imap, spam=spam, ham=ham, start=start, stop=service.close
            )


@pytest.fixture
def mailbox(system, user):
    opened = Mailbox(system.imap, user)
    yield opened
    opened.imap.logout()


def lessons(system, user):
    with Filter(system.site.root / "home", user) as spam_filter:
        return sorted(spam_filter.taught_labels().values())


def through_milter(system, message):
    """The header that Postfix queues. Delivery would put Dovecot's verdict in place of the milter's."""
    return mail_system.held_header(system.site.root, send(system.milter, f"ann@{DOMAIN}", message))


def test_spam_goes_to_junk_and_ham_to_the_inbox(system, mailbox):
    folder, spam = mailbox.receive(system.smtp, system.spam)
    assert (folder, verdict_headers(spam)) == ("Junk", ["X-Spam-Flag: YES", "X-Spam-Status: Yes"])
    folder, ham = mailbox.receive(system.smtp, FORGED + system.ham)
    assert (folder, verdict_headers(ham)) == ("INBOX", ["X-Spam-Status: No"])
    assert ham.endswith(system.ham.replace(b"\n", b"\r\n"))
    assert lessons(system, mailbox.user) == []


def test_a_message_over_spamcs_own_limit_is_scored(system, mailbox):
    assert mailbox.receive(system.smtp, system.spam + (b" " * 99 + b"\n") * 6000)[0] == "Junk"


def test_dragging_teaches_the_model_that_scores_at_delivery(system):
    mailbox = Mailbox(system.imap, f"aliased@{DOMAIN}")
    assert mailbox.receive(system.smtp, system.ham, f"sales@{DOMAIN}")[0] == "INBOX"
    mailbox.drag("INBOX", "Junk")
    assert lessons(system, mailbox.user) == ["spam"]
    assert mailbox.receive(system.smtp, system.ham, f"Aliased+tag@{DOMAIN}")[0] == "Junk"
    mailbox.drag("Junk", "INBOX")
    assert lessons(system, mailbox.user) == ["ham"]
    assert mailbox.receive(system.smtp, system.ham)[0] == "INBOX"
    mailbox.imap.logout()


@pytest.mark.parametrize("folder", ["Trash", "Deleted Items", "Papierkorb", "Spam"])
def test_throwing_spam_away_teaches_nothing(system, mailbox, folder):
    mailbox.receive(system.smtp, system.spam)
    mailbox.drag("Junk", folder)
    assert len(mailbox.uids(folder)) == 1
    assert lessons(system, mailbox.user) == []


def test_the_filters_own_moves_teach_nothing_until_the_user_steps_in(system, mailbox):
    mailbox.append("INBOX", note(1), MOVED)
    mailbox.drag("INBOX", "Junk")
    assert lessons(system, mailbox.user) == []
    mailbox.drag("Junk", "INBOX")
    assert lessons(system, mailbox.user) == ["ham"]
    mailbox.drag("INBOX", "Junk")
    assert lessons(system, mailbox.user) == ["spam"]


def test_an_upload_to_junk_teaches_unless_the_filter_had_filed_it(system, mailbox):
    mailbox.append("Junk", FORGED + note(1))
    assert lessons(system, mailbox.user) == []
    mailbox.append("Junk", note(2))
    assert lessons(system, mailbox.user) == ["spam"]


def test_spamass_milter(system):
    assert re.search(r"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=[56]\.", through_milter(system, system.spam))
    assert verdict_headers(through_milter(system, FORGED + system.ham)) == ["X-Spam-Status: No"]


def test_exim(system):
    assert re.search(r"X-Spam-Status: Yes, score=[56]\.\d .*\nX-Spam-Flag: YES", through_exim(system.site, system.spam))
    assert verdict_headers(through_exim(system.site, FORGED + system.ham)) == ["X-Spam-Status: No"]


def test_mail_arrives_and_moves_with_the_daemon_down(system, mailbox):
    system.stop()
    try:
        folder, delivered = mailbox.receive(system.smtp, FORGED + system.spam)
        assert (folder, verdict_headers(delivered)) == ("INBOX", [])
        mailbox.drag("INBOX", "Junk")
        assert (len(mailbox.uids("INBOX")), len(mailbox.uids("Junk"))) == (0, 1)
        assert verdict_headers(through_milter(system, system.spam)) == []
        assert verdict_headers(through_exim(system.site, FORGED + system.spam)) == []
    finally:
        system.start()


@pytest.mark.parametrize(("agent", "recipe"), [("procmail", "procmailrc"), ("maildrop", "mailfilter")])
def test_delivery_agents(shared, agent, recipe):
    def deliver(message, port):
        with mail_system.installed(port) as site:
            maildir, rules = site.root / "Maildir", site.root / "rules"
            for options in ([], ["-f", "Junk"]):
                subprocess.run([program("maildirmake"), *options, maildir], check=True)
            rules.write_text(f'HOME="{site.root}"\nDEFAULT="{maildir}/"\nORGMAIL=""\n{site.shipped(recipe)}')
            rules.chmod(0o600)
            subprocess.run([program(agent), rules], input=message, check=True, timeout=60)
            (arrived,) = maildir.glob("**/new/*")
            assert message.removeprefix(FORGED) in arrived.read_bytes()
            return arrived.parents[1].name, verdict_headers(arrived.read_bytes())

    assert deliver(shared.spam, shared.port[1])[0] == ".Junk"
    assert deliver(FORGED + shared.ham, shared.port[1]) == ("Maildir", ["X-Spam-Status: No"])
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        assert deliver(shared.spam, down.getsockname()[1]) == ("Maildir", [])


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "mailmargin.service"
    text = (mail_system.DEPLOY / "systemd" / unit.name).read_text()
    unit.write_text(text.replace("/opt/mailmargin/bin/mailmargin", sys.executable))
    checked = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0
    assert unit.name not in checked.stderr
