"""The shipped services, and the guide's commands for Thunderbird and Takeout as they are written there."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.harness import MAILMARGIN, program
from mailmargin.spam import Filter
from tests.spam.dovecot import PASSWORD
from tests.spam.mail import TAUGHT

ROOT = Path(__file__).parents[3]
UNITS = ROOT / "deploy" / "systemd"
SPAM, HAM = ([raw for raw, label in TAUGHT if label == wanted] for wanted in ("spam", "ham"))


def write_mbox(path, *groups):
    """Each group is a header field, and the messages to put it on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    envelope = b"From - Fri Jan 01 10:00:00 2027\n"
    path.write_bytes(b"".join(b"%s%s\n%s\n" % (envelope, field, raw) for field, mail in groups for raw in mail))


def follow(heading, folder):
    guide = (ROOT / "docs" / "imap.md").read_text()
    commands = re.search(rf"^## {heading}$.*?```console\n(.*?)```", guide, re.MULTILINE | re.DOTALL)[1]
    script = f'mailmargin() {{ {shlex.join(MAILMARGIN)} "$@"; }}\n' + commands.replace("$ ", "")
    subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | {"HOME": str(folder)}, check=True)
    with Filter() as spam_filter:
        return spam_filter.status()[:2]


def test_thunderbird(tmp_path):
    folder = tmp_path / ".thunderbird" / "x1y2.default-release" / "Mail" / "Local Folders"
    read, moved = b"X-Mozilla-Status: 0001", b"X-Mozilla-Status: 0009"
    write_mbox(folder / "Inbox", (read, HAM[:12]), (moved, SPAM[:12]))
    write_mbox(folder / "Junk", (read, SPAM[:10]))
    write_mbox(folder / "Trash", (read, SPAM[10:12]))
    (folder / "Inbox.msf").write_text('// <!-- <mdb:mork:z v="1.4"/> -->\n')
    assert follow("Thunderbird", tmp_path) == (10, 12)


def test_takeout(tmp_path):
    labels = {b"Inbox,Opened": HAM[:12], b"Spam,Unread": SPAM[:10], b"Trash": SPAM[10:12], b"Sent": HAM[12:14]}
    groups = [(b"X-Gmail-Labels: " + label, mail) for label, mail in labels.items()]
    write_mbox(tmp_path / "Takeout" / "Mail" / "All mail Including Spam and Trash.mbox", *groups)
    assert follow("Gmail Takeout", tmp_path) == (10, 12)


@pytest.mark.parametrize("name", ["mailmargin-imap", "mailmargin-sync"])
def test_systemd_accepts_the_units(tmp_path, name):
    for unit in UNITS.glob(f"{name}.*"):
        (tmp_path / unit.name).write_text(re.sub(r"ExecStart=\S+", f"ExecStart={sys.executable}", unit.read_text()))
    checked = subprocess.run(
        [program("systemd-analyze"), "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert checked.returncode == 0 and name not in checked.stderr


def eventually(condition):
    deadline = time.monotonic() + 40  # Under the time between polls, so only IDLE can pass.
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_user_service_moves_mail_as_it_comes_and_outlives_a_dropped_connection(person, monkeypatch):
    person.run("--password-command", f"echo {PASSWORD}")
    monkeypatch.delenv("MAILMARGIN_IMAP_PASSWORD")
    words = re.search(r"ExecStart=\S+ (.*)", (UNITS / "mailmargin-imap.service").read_text())[1].split()
    with subprocess.Popen([*MAILMARGIN, *words], stdin=subprocess.DEVNULL) as watcher:
        try:
            eventually(lambda: "IDLE" in person.relay.commands)
            assert "Another run" in person.run(status=1)
            person.relay.cut = ("DONE", "before")
            first = person.receive(person.spam[20])
            eventually(lambda: person.flags(first, "Junk"))
            second = person.receive(person.ham[20])
            eventually(lambda: person.flags(second) == [{"MailmarginHam"}])
        finally:
            watcher.send_signal(signal.SIGTERM)
    assert watcher.returncode == 0
