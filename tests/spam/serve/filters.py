"""Synthetic mail, a filter trained on it, and ways to ask a daemon about it."""

import re
import subprocess

from benchmarks.daemon import spamd_request
from benchmarks.harness import program
from mailmargin.spam import Filter
from mailmargin.spam.synthetic import synthetic_mail

TOKEN = "synthetic-token"
LESSONS = synthetic_mail(300, seed=1)


def train(home, **place):
    """Returns new mail that the trained filter is sure of: a spam and a ham."""
    with Filter(home, **place) as spam_filter:
        spam_filter.train(LESSONS)
        ranked = sorted(
            (raw for raw, _ in synthetic_mail(20, seed=2)), key=lambda raw: spam_filter.classify(raw).margin
        )
    return ranked[-1], ranked[0]


def note(number):
    """A message unlike the lessons, and unlike other notes."""
    words = " ".join(f"{(number + 1) * 2654435761 * step % 2**32:x}" for step in range(1, 40))
    return f"From: n{number}@example.test\nSubject: Note {number}\n\n{words}\n".encode()


def margin(daemon, message, user=None):
    return float(re.search(rb"margin=(\S+)", daemon.ask(spamd_request("HEADERS", message, user)))[1])


def spamc(address, *options, stdin=b""):
    place = ["-U", address] if isinstance(address, str) else ["-d", address[0], "-p", str(address[1])]
    command = [program("spamc"), "-F", "/dev/null", "-l", *place, *options]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=60)
