"""The files in deploy/, run by the programs that they configure."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from benchmarks.daemon import daemon, free_port, wait_for
from benchmarks.harness import program
from mailmargin.spam import Filter
from mailmargin.spam.folders.rules import MOVED
from mailmargin.spam.verdicts.marking import delivered_verdict
from mailmargin.spam.verdicts.senders import Senders
from tests.spam.serve import mail_system
from tests.spam.serve.filters import note, train
from tests.spam.serve.mail_system import DOMAIN, GROUP, Mailbox, send, send_by_lmtp, through_exim

FORGED = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=99.0\n"
OURS_FORGED = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=6.0 required=5.0 verdict=spam\n"
RUSSIAN_BIN = "&BBoEPgRABDcEOAQ9BDA-"


def verdict_headers(text):
    return re.findall(r"X-Spam-(?:Status|Flag): \w+", text if isinstance(text, str) else text.decode())


@pytest.fixture(scope="module")
def system():
    mail_system.needs_root()
    with mail_system.installed(free_port()) as site, ExitStack() as service:
        spam, ham = train(site.root / "home")
        with Filter(site.root / "home") as main:
            Senders(main).exempt(["abuse@"])
        arguments = re.search(r"ExecStart=\S+ spam serve (.*)", site.shipped("systemd/mailmargin.service"))[1].split()

        def start(**environment):
            service.close()
            command = [*arguments, "--home", site.root / "home"]
            service.enter_context(daemon(*command, group=GROUP, env=os.environ | environment))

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


def give_script(system, mailbox, script):
    mailbox.uids("INBOX")  # Dovecot makes the user's home.
    (system.site.root / "mail" / mailbox.user / ".dovecot.sieve").write_text(script)


def through_milter(system, message):
    """The header that Postfix queues. Delivery would put Dovecot's verdict in place of the milter's."""
    return mail_system.held_header(system.site.root, send(system.milter, f"ann@{DOMAIN}", message))


def test_spam_goes_to_junk_and_ham_to_the_inbox(system, mailbox):
    folder, spam = mailbox.receive(system.smtp, system.spam)
    assert (folder, verdict_headers(spam)) == ("Junk", ["X-Spam-Flag: YES", "X-Spam-Status: Yes"])
    folder, ham = mailbox.receive(system.smtp, FORGED + system.ham)
    assert (folder, verdict_headers(ham)) == ("INBOX", ["X-Spam-Status: No"])
    assert re.search(rb'X-Spam-Status: Yes, .* why="the words', spam)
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


@pytest.mark.parametrize(
    "folder", ["Trash", "Deleted Items", "Papierkorb", "Bin", "Trash.Old", "Rundablage", "Spam", RUSSIAN_BIN]
)
def test_throwing_spam_away_teaches_nothing(system, mailbox, folder):
    mailbox.receive(system.smtp, system.spam)
    mailbox.drag("Junk", folder)
    assert len(mailbox.uids(folder)) == 1
    assert lessons(system, mailbox.user) == []


def test_the_filters_own_moves_teach_nothing_until_the_user_steps_in(system, mailbox):
    mailbox.append("INBOX", note(1))
    mailbox.flag("INBOX", "+FLAGS", MOVED)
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


def test_a_rescue_by_upload_teaches_ham(system, mailbox):
    _, junked = mailbox.receive(system.smtp, system.spam)
    _, kept = mailbox.receive(system.smtp, note(1))
    for folder in ("Papierkorb", "Drafts", "Archive"):
        mailbox.imap.create(folder)
    for folder, message in [("Papierkorb", junked), ("Drafts", junked), ("Archive", kept), ("INBOX", note(2))]:
        mailbox.append(folder, message)
    assert lessons(system, mailbox.user) == []
    mailbox.append("INBOX", junked)
    assert lessons(system, mailbox.user) == ["ham"]
    mailbox.append("Junk", kept)
    assert lessons(system, mailbox.user) == ["ham", "spam"]
    mailbox.append("Archive", kept)
    assert lessons(system, mailbox.user) == ["ham", "ham"]
    mailbox.append("Junk", junked)
    assert lessons(system, mailbox.user) == ["ham", "spam"]


@pytest.mark.parametrize(("junk", "not_junk"), [("Junk", "NonJunk"), ("$Junk", "$NotJunk")])
def test_the_not_junk_flag_is_a_rescue(system, mailbox, junk, not_junk):
    mailbox.receive(system.smtp, system.spam)
    mailbox.flag("Junk", "+FLAGS", rf"\Seen {junk}")
    assert lessons(system, mailbox.user) == []
    mailbox.flag("Junk", "FLAGS", not_junk)
    assert lessons(system, mailbox.user) == ["ham"]
    mailbox.flag("Junk", "FLAGS", junk)
    assert lessons(system, mailbox.user) == ["spam"]


def test_a_stray_header_line_is_delivered(system, mailbox):
    stray = b"From: bo@example.test\nSubject: Rota\nthis line has no colon\nTo: ann@example.test\n\nSee you.\n"
    send_by_lmtp(system.site, mailbox.user, FORGED + stray)
    send_by_lmtp(system.site, mailbox.user, system.spam.replace(b"\nSubject:", b"\nno colon\nSubject:", 1))
    assert (len(mailbox.uids("INBOX")), len(mailbox.uids("Junk"))) == (1, 1)


def test_a_users_own_rule_wins_and_may_edit_headers(system, mailbox):
    rule = 'if header :is "X-Spam-Flag" "YES" { addheader "X-Sorted" "yes"; fileinto "Lists"; }'
    give_script(system, mailbox, f'require ["editheader", "fileinto"]; {rule}')
    mailbox.imap.create("Lists")
    folder, message = mailbox.receive(system.smtp, system.spam, folders=("Junk", "Lists"))
    assert (folder, mailbox.uids("Junk")) == ("Lists", [])
    assert b"X-Sorted: yes" in message


@pytest.mark.parametrize(("rule", "folder"), [('fileinto "INBOX"; stop;', "INBOX"), ("keep;", "Junk")])
def test_filing_in_the_inbox_wins_and_keeping_does_not(system, mailbox, rule, folder):
    give_script(system, mailbox, f'require "fileinto"; {rule}')
    assert mailbox.receive(system.smtp, system.spam)[0] == folder
    assert len(mailbox.uids("INBOX") + mailbox.uids("Junk")) == 1


def test_spam_gets_no_vacation_reply(system, mailbox):
    give_script(system, mailbox, 'require "vacation"; vacation "Back on Monday.";')
    replies = system.site.root / "mail/sent-by-sieve"
    addressed = f"Cc: {mailbox.user}\n".encode()
    assert mailbox.receive(system.smtp, addressed + system.spam)[0] == "Junk"
    assert not replies.exists()
    mailbox.receive(system.smtp, addressed + note(1))
    assert b"Back on Monday." in wait_for(lambda: replies.exists() and replies.read_bytes(), "the reply", 10)


def test_a_trial_files_only_the_pilots_mail(system, mailbox):
    pilot = Mailbox(system.imap, f"pilot@{DOMAIN}")
    system.start(MAILMARGIN_OWN_HEADERS="yes", MAILMARGIN_PILOT=f"other@{DOMAIN} Pilot@{DOMAIN}")
    try:
        folder, spam = mailbox.receive(system.smtp, system.spam)
        assert (folder, verdict_headers(spam), delivered_verdict(spam)) == ("INBOX", [], "spam")
        folder, ham = mailbox.receive(system.smtp, FORGED + system.ham)
        assert (folder, delivered_verdict(ham)) == ("INBOX", "ham")
        assert FORGED.replace(b"\n", b"\r\n") in ham
        assert pilot.receive(system.smtp, system.spam)[0] == "Junk"
        assert verdict_headers(pilot.receive(system.smtp, FORGED + system.ham)[1]) == ["X-Spam-Status: No"]
    finally:
        pilot.imap.logout()
        system.start()


def test_spamass_milter(system):
    assert re.search(r"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=[56]\.", through_milter(system, system.spam))
    assert verdict_headers(through_milter(system, FORGED + system.ham)) == ["X-Spam-Status: No"]


def test_exim(system):
    assert re.search(r"X-Spam-Status: Yes, score=[56]\.\d .*\nX-Spam-Flag: YES", through_exim(system.site, system.spam))
    assert verdict_headers(through_exim(system.site, FORGED + system.ham)) == ["X-Spam-Status: No"]


def test_exims_verdict_says_why_and_is_recognised_later(system):
    header = through_exim(system.site, system.spam)
    assert re.search(r'verdict=spam margin=.* why="the words[a-z ,]*"\n', header)
    assert delivered_verdict(header.encode()) == "spam"


def test_exim_scores_a_single_recipients_mail_as_theirs(system):
    assert "exempt recipient" in through_exim(system.site, system.spam, [f"abuse@{DOMAIN}"])
    assert "X-Spam-Flag: YES" in through_exim(system.site, system.spam, [f"abuse@{DOMAIN}", f"ann@{DOMAIN}"])


def test_exim_believes_its_own_authentication_results_and_no_others(system, user):
    results = f"Authentication-Results: mail.{DOMAIN}; dkim=pass header.d=friend.example"
    message = re.sub(rb"(?m)^From: .*", b"From: ann@friend.example", system.spam, count=1)
    with Filter(system.site.root / "home", user) as spam_filter:
        Senders(spam_filter).allow(["ann@friend.example"])
        Senders(spam_filter).trust([f"mail.{DOMAIN}"])
    assert "X-Spam-Flag: YES" in through_exim(system.site, f"{results}\n".encode() + message, [user])

    def checking_dkim(configuration):
        """A real signature would need DNS. This runs the DKIM ACL on unsigned mail."""
        return f"dkim_verify_signers = friend.example\n{configuration}"

    def passing_dkim(configuration):
        return checking_dkim(configuration).replace("${authresults {$primary_hostname}}", results)

    assert f"Authentication-Results: mail.{DOMAIN}" in through_exim(system.site, message, [user], checking_dkim)
    assert "accepted sender ann@friend.example" in through_exim(system.site, message, [user], passing_dkim)


def test_exim_beside_another_filter(system, shared):
    def beside(configuration):
        """As the guide says. The other filter is a second daemon."""
        ours = f"127.0.0.1 {system.site.port}"
        theirs = f"""
warn set acl_m_spamd = 127.0.0.1 {shared.port[1]}
warn spam = nobody
     add_header = X-Spam-Flag: YES
warn set acl_m_spamd = {ours}
"""
        configuration = configuration.replace(f"= {ours}", "= $acl_m_spamd").replace("= X-Spam\n", "= X-Mailmargin\n")
        return configuration.replace("check_data:\n", f"check_data:{theirs}")

    header = through_exim(system.site, b"X-Spam-Status: Yes, score=9\n" + system.spam, [f"abuse@{DOMAIN}"], beside)
    assert verdict_headers(header) == ["X-Spam-Status: Yes", "X-Spam-Flag: YES"]
    assert re.search("X-Mailmargin-Status: No, .*exempt recipient", header)


def test_mail_arrives_and_moves_with_the_daemon_down(system, mailbox):
    system.stop()
    try:
        folder, delivered = mailbox.receive(system.smtp, OURS_FORGED + system.spam)
        assert (folder, delivered_verdict(delivered)) == ("INBOX", "unscored")
        assert delivered.endswith(system.spam.replace(b"\n", b"\r\n"))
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
