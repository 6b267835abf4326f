import re
import subprocess
import sys

import pytest

from benchmarks.harness import MAILMARGIN
from mailmargin.spam import Filter
from mailmargin.spam.verdicts.judge import Judge

OURS = re.compile(rb"\A(?:X-Spam-Flag: YES\r?\n)?X-Spam-Status: .*\n")


def test_spam_is_flagged_and_forged_verdicts_are_replaced(cli, trained):
    spam = cli("spam", "filter", stdin=b"X-Spam-Status: No, score=-9\n" + trained.new_spam).stdout_bytes
    assert spam.startswith(b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=") and OURS.sub(b"", spam) == trained.new_spam
    ham = cli("spam", "filter", stdin=b"X-Spam-Flag: YES\n" + trained.new_ham).stdout_bytes
    assert ham.startswith(b"X-Spam-Status: No, score=") and OURS.sub(b"", ham) == trained.new_ham


@pytest.mark.parametrize(("more", "status"), [([], b'Yes, .* why="the words'), (["--hoem"], b"No, .*unscored")])
def test_own_headers_keep_the_other_filters_verdict(cli, trained, more, status):
    raw = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=25.0\n" + trained.new_spam
    marked = cli("spam", "filter", "--own-headers", *more, stdin=raw).stdout_bytes
    assert re.sub(rb"X-Mailmargin-\w+: .*\n", b"", marked) == raw
    assert re.search(b"X-Mailmargin-Status: " + status, marked)


@pytest.mark.parametrize(("theirs", "noted"), [(b"Yes", 0), (b"No", 1)])
def test_silence_bears_out_only_a_verdict_that_the_filing_filter_shared(cli, trained, theirs, noted):
    cli("spam", "filter", "--own-headers", stdin=b"X-Spam-Status: %s, score=5\n" % theirs + trained.new_ham)
    with Filter() as spam_filter:
        assert spam_filter.status().recent.delivered == noted


@pytest.mark.parametrize("raw", [b"", b"\x00\xff" * 100, b"Content-Type: multipart/mixed\r\n\r\n--\r\nno end"])
def test_what_is_hardly_mail_comes_out_whole(cli, trained, raw):
    assert OURS.subn(b"", cli("spam", "filter", stdin=raw).stdout_bytes) == (raw, 1)


@pytest.mark.parametrize(
    "words", [["filter", "--hoem", "x"], ["filter", "extra"], ["-p", "filter"], ["filter", "--home"]]
)
def test_a_usage_error_lets_the_message_through(cli, folders, words):
    result = cli("spam", *words, stdin=folders.new_spam)
    assert OURS.subn(b"", result.stdout_bytes) == (folders.new_spam, 1)
    assert "verdict=unscored" in result.stdout and "--help" in result.stderr


def test_a_damaged_store_lets_the_message_through_and_says_why(cli, trained, home):
    for file in filter(lambda path: path.is_file(), home.rglob("*")):
        file.write_bytes(b"damage" * 1000)
    result = cli("spam", "filter", stdin=b"X-Spam-Flag: YES\n" + trained.new_spam)
    assert OURS.subn(b"", result.stdout_bytes) == (trained.new_spam, 1)
    assert result.stdout.startswith("X-Spam-Status: No,") and "without a score" in result.stderr


def test_a_fault_of_our_own_lets_the_message_through(cli, folders, monkeypatch):
    monkeypatch.setattr(Judge, "deliver", lambda *_: 1 / 0)
    result = cli("spam", "filter", stdin=folders.new_ham)
    assert result.stdout_bytes.endswith(folders.new_ham) and "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize("redirection", [">/dev/full", ">/dev/full 2>/dev/full", ">&-", "<&-"])
def test_a_message_that_was_not_written_is_to_be_retried(folders, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *MAILMARGIN, "spam", "filter"]
    result = subprocess.run(command, input=folders.new_ham, capture_output=True)
    assert result.returncode == 75 and b"Traceback" not in result.stderr


def test_delivery_imports_nothing_heavy(trained):
    command = [sys.executable, "-X", "importtime", "-m", "mailmargin", "spam", "filter"]
    result = subprocess.run(command, input=trained.new_spam, capture_output=True, check=True)
    assert result.stdout.startswith(b"X-Spam-Flag: YES")
    imported = set(re.findall(r"\| +([\w.]+)", result.stderr.decode()))
    assert "click" in imported
    assert not imported & {"sklearn", "polars", "rich", "matplotlib", "imapclient"}


def test_a_block_holds_for_everyone_but_the_exempt(cli, trained):
    def status(user):
        return cli("spam", "filter", "--user", user, stdin=b"From: Pest <pest@example.org>\n\nHello\n").stdout

    assert cli("spam", "senders", "block", "Example.org").stderr == ""
    assert cli("spam", "senders", "list").stdout == "example.org (blocked)\n"
    assert "names no user" in cli("spam", "users", "exempt", "@home.example", status=1).output
    cli("spam", "users", "exempt", "abuse@", "desk@home.example")
    assert re.search('X-Spam-Flag: YES\n.*"blocked sender pest@example.org"\n', status("ann@home.example"))
    assert "exempt recipient" in status("Abuse@home.example")
    assert cli("spam", "users", "unexempt", "abuse@").stdout == "Exempt: desk@home.example.\n"
    assert "blocked sender" in status("abuse@home.example")
