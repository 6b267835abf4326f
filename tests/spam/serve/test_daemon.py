"""Starting, stopping and worker processes."""

import logging
import os
import socket
import sqlite3
import stat
from contextlib import closing

import httpx
import psutil
import pytest

from benchmarks.daemon import accepts, connect, daemon, exchange, read_all, spamd_request, tell_request, wait_for
from mailmargin.spam import Filter
from mailmargin.spam.serve.logs import SafeFormatter, Throttle
from mailmargin.spam.serve.sockets import listening, parse_address
from mailmargin.spam.store.sqlite import FILE_NAME
from tests.spam.serve.filters import margin, note, spamc


@pytest.mark.parametrize("workers", [1, 2])
def test_a_life_from_an_empty_home_to_sigterm(home, tmp_path, workers):
    listeners = ["--spamd", "127.0.0.1:0", "--allow-tell", "--http", "127.0.0.1:0"]
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind(f"{tmp_path}/notify")
    env = os.environ | {"NOTIFY_SOCKET": f"{tmp_path}/notify"}
    with systemd, daemon(*listeners, "--workers", workers, "--user", "ann", env=env) as running:
        assert systemd.recv(100) == b"READY=1"
        assert stat.S_IMODE((home / "http-token").stat().st_mode) == 0o600
        token = (home / "http-token").read_text().strip()
        assert token not in running.log
        assert b"Spam: False" in running.ask(spamd_request("CHECK", note(0)))

        lesson = tell_request(note(1), "spam")
        start = f"POST /learn?label=ham HTTP/1.1\r\nAuthorization: Bearer {token}\r\nExpect: 100-continue\r\n"
        with connect(running.spamd[0]) as spamd, connect(parse_address(running.http)) as http:
            spamd.sendall(lesson[:-20])
            http.sendall(f"{start}Content-Length: {len(note(2))}\r\n\r\n".encode())
            assert http.recv(100).startswith(b"HTTP/1.1 100 ")
            running.process.terminate()
            wait_for(lambda: not accepts(running.spamd[0]), "the port to close")
            spamd.sendall(lesson[-20:])
            http.sendall(note(2))
            assert b"DidSet: local" in read_all(spamd)
            assert b'{"changed":true}' in read_all(http)
        assert running.process.wait(30) == 0
    with Filter(home, "ann") as spam_filter:
        assert (spam_filter.taught(note(1)), spam_filter.taught(note(2))) == ("spam", "ham")


def test_workers_share_lessons_and_counts_and_are_replaced(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsaved-in-notepad\r\n")
    listeners = ["--spamd", tmp_path / "s", "--http", "127.0.0.1:0", "--token-file", tmp_path / "token"]
    with daemon(*listeners, "--workers", 2) as running:
        parent = psutil.Process(running.process.pid)
        first, second = wait_for(lambda: len(parent.children()) == 2 and parent.children(), "two workers")
        margins = []
        for resting in (first, second):
            resting.suspend()
            running.ask(tell_request(note(1), "spam", "ann"))
            margins.append(margin(running, note(1), "ann"))
            resting.resume()
        assert margins[0] == margins[1] > 0

        first.kill()
        workers = wait_for(lambda: len(set(parent.children()) - {first}) == 2 and parent.children(), "a new worker")
        authorised = {"Authorization": "Bearer saved-in-notepad"}
        counts = httpx.get(f"http://{running.http}/metrics", headers=authorised, trust_env=False, timeout=60).text
        assert "mailmargin_scoring_seconds_count 2\n" in counts

        parent.kill()
        wait_for(lambda: all(map(_has_ended, workers)), "orphaned workers to stop")


def test_a_lesson_that_waits_for_the_store_holds_up_no_mail(shared, user):
    database = os.path.join(shared.home, FILE_NAME)
    with closing(sqlite3.connect(database, isolation_level=None)) as other, connect(shared.socket) as teacher:
        other.execute("BEGIN IMMEDIATE")
        teacher.sendall(tell_request(note(1), "spam", user))
        for name in (user, None, "never-seen") * 10:
            assert b"Spam: True" in exchange(shared.port, spamd_request("CHECK", shared.spam, name))
        other.execute("ROLLBACK")
        assert b"DidSet" in read_all(teacher)


def test_a_socket_that_anyone_may_use_takes_no_lessons(tmp_path):
    with daemon("--spamd", tmp_path / "s", "--socket-mode", "666") as running:
        assert spamc(running.spamd[0], "-L", "spam", stdin=note(1)).returncode != 0
    assert not (tmp_path / "s").exists()


def test_what_stops_it_from_starting_is_said_in_one_line(cli, tmp_path):
    (tmp_path / "empty").touch()
    with listening(f"{tmp_path}/taken"):
        for arguments, words in [
            (["--spamd", "nowhere"], "HOST:PORT"),
            (["--spamd", tmp_path / "taken"], "already in use"),
            (["--http", "0", "--token-file", tmp_path / "empty"], "one line"),
            (["--http", "0", "--token-file", tmp_path / "missing"], "No such file"),
        ]:
            assert words in cli("spam", "serve", *arguments, status=1).output.splitlines()[-1]


def test_an_exception_is_logged_without_its_words():
    try:
        int("quince")
    except ValueError as error:
        record = logging.makeLogRecord({"msg": "It failed.", "exc_info": (ValueError, error, error.__traceback__)})
    line = SafeFormatter().format(record)
    assert "ValueError at " in line
    assert "quince" not in line


def test_a_flood_of_warnings_is_logged_once():
    throttle = Throttle()
    assert sum(throttle.filter(logging.makeLogRecord({"levelno": logging.WARNING})) for _ in range(1000)) == 1


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_health_says_when_lessons_cannot_be_stored_and_mail_is_still_scored(home):
    with Filter(home) as spam_filter:
        spam_filter.learn(note(1), "spam")
    with daemon("--spamd", "127.0.0.1:0", "--http", "127.0.0.1:0") as running:
        process = psutil.Process(running.process.pid)
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)

        def health():
            return httpx.get(f"http://{running.http}/health", trust_env=False).json()

        process.rlimit(psutil.RLIMIT_FSIZE, (0, unlimited[1]))
        assert "lessons are being refused" in health()["reason"]
        assert b"Spam: False" in running.ask(spamd_request("CHECK", note(0)))
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        wait_for(lambda: health() == {"status": "ok"}, "the store to take writes again")


def test_pilots_without_own_headers_are_refused(cli):
    assert "--own-headers" in cli("spam", "serve", "--spamd", "127.0.0.1:0", "--pilot", "ann", status=2).output
