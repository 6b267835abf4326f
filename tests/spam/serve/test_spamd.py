"""The daemon's spamd side, through the real spamc and through bare sockets."""

import asyncio
import re
import resource
import socket
import time
import zlib
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import uvloop

from benchmarks.daemon import connect, exchange, read_all, spamd_request, tell_request, wait_for
from mailmargin.spam import Filter
from mailmargin.spam.serve.metrics import Metrics
from mailmargin.spam.serve.options import ServeOptions
from mailmargin.spam.serve.service import Service
from mailmargin.spam.serve.sockets import listening, parse_address
from mailmargin.spam.serve.spamd import server
from mailmargin.spam.serve.spamd.protocol import SCANNING_VERBS
from mailmargin.spam.verdicts.marking import MAX_SCORE
from tests.spam.serve.filters import margin, note, spamc


def without_verdict(marked):
    return re.sub(rb"(?m)^X-Spam-(Flag|Level|Status):.*\n", b"", marked)


@pytest.fixture(params=["socket", "port"])
def client(request, shared):
    return lambda *options, stdin=b"": spamc(getattr(shared, request.param), "-x", *options, stdin=stdin)


def test_check(client, shared):
    spam, ham = client("-c", stdin=shared.spam), client("-c", stdin=shared.ham)
    assert (spam.returncode, ham.returncode) == (1, 0)
    assert 5 <= float(spam.stdout.removesuffix(b"/5.0\n")) <= MAX_SCORE
    assert float(ham.stdout.removesuffix(b"/5.0\n")) < 5


def test_symbols_and_reports(client, shared):
    assert client("-y", stdin=shared.spam).stdout == b"MAILMARGIN_SPAM"
    assert b"MAILMARGIN_HAM" in client("-R", stdin=shared.ham).stdout
    assert b"MAILMARGIN_SPAM" in client("-r", stdin=shared.spam).stdout
    quiet = client("-r", stdin=shared.ham)
    assert (quiet.returncode, quiet.stdout) == (0, b"")


@pytest.mark.parametrize("options", [[], ["--headers"]])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_marking_keeps_every_other_byte(client, shared, options, newline):
    spam, ham = (raw.replace(b"\n", newline) + b"\xff no line end" for raw in (shared.spam, shared.ham))
    marked = client(*options, stdin=spam).stdout
    assert marked.startswith(b"X-Spam-Flag: YES" + newline)
    assert without_verdict(marked) == spam
    marked = client(*options, stdin=b"X-Spam-Flag: YES" + newline + ham).stdout
    assert b"X-Spam-Flag" not in marked
    assert b"X-Spam-Status: No, score=" in marked
    assert without_verdict(marked) == ham


@pytest.mark.parametrize(
    "message",
    [b"Subject: only a header\n", b"no header at all", b"\nbody only\n", b"A: b\r\n\nmixed\r\n\r\nends\n", b"A: b\n\n"],
)
@pytest.mark.parametrize("options", [[], ["--headers"]])
def test_odd_messages_come_back_whole(shared, message, options):
    assert without_verdict(spamc(shared.port, *options, stdin=message).stdout) == message


def test_a_large_message_is_scored_and_returned(client, shared):
    large = shared.spam + b"A line of padding at the end of the message.\n" * 30_000
    marked = client("-s", "2000000", stdin=large).stdout
    assert b"X-Spam-Status" in marked[:300]
    assert without_verdict(marked) == large


@pytest.mark.parametrize("verb", sorted(SCANNING_VERBS))
def test_compression_changes_no_reply(shared, verb):
    # Debian 12 builds spamc without zlib.
    message = shared.spam + b"\0\xff"
    reply = shared.daemon.ask(spamd_request(verb, zlib.compress(message), None, "Compress: zlib"))
    assert b"Spam: True" in reply
    assert reply == shared.daemon.ask(spamd_request(verb, message))


def test_ping_and_skip(client, shared):
    assert client("-K").stdout == b"SPAMD/1.5 0\n"
    assert shared.daemon.ask(b"SKIP SPAMC/1.5\r\n\r\n") == b""


def test_a_client_need_not_close_its_side(shared):
    with connect(shared.port) as connection:
        connection.sendall(spamd_request("REPORT", shared.spam, version="1.2"))
        assert re.match(rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; \d\.\d / 5\.0\r\n\r\nContent", read_all(connection))


@pytest.mark.parametrize("verb", ["PROCESS", "HEADERS"])
def test_a_marked_message_has_its_length_from_version_1_2(shared, verb):
    head, _, body = shared.daemon.ask(spamd_request(verb, shared.spam, version="1.2")).partition(b"\r\n\r\n")
    assert b"\r\nContent-length: %d\r\n" % len(body) in head


def test_the_verbose_log_has_the_message_id_as_one_word(shared, user):
    message = b"Message-Id:\n <a\x1b verdict=spam@example.test>\n" + shared.ham
    shared.daemon.ask(spamd_request("CHECK", message, user))
    shared.daemon.ask(tell_request(note(1), "ham", user))
    assert re.search(
        rf"verdict=ham margin=\S+ user={user} message-id=<a\?verdict=spam@example.test>\n", shared.daemon.log
    )
    assert f"lesson=ham user={user} message-id=-\n" in shared.daemon.log


@pytest.mark.parametrize("address", ["socket", "port"])
def test_input_after_the_request_does_not_cost_the_reply(shared, address):
    for _ in range(20):
        assert exchange(getattr(shared, address), b"PING SPAMC/1.5\r\n" + b"\r\n" * 40_000).endswith(b"PONG\r\n")


def test_a_lesson_changes_one_users_verdict_and_can_be_forgotten(shared, user):
    def tell(kind):
        return spamc(shared.socket, "-u", user, "-L", kind, stdin=shared.ham).stdout

    before = margin(shared.daemon, shared.ham)
    assert margin(shared.daemon, shared.ham, user) == before
    assert b"successfully" in tell("spam")
    assert b"already" in tell("spam")
    assert spamc(shared.port, "-c", "-u", user.upper(), stdin=shared.ham).returncode == 1
    assert margin(shared.daemon, shared.ham) == margin(shared.daemon, shared.ham, "someone-else") == before
    assert b"successfully" in tell("forget")
    assert b"already" in tell("forget")
    assert margin(shared.daemon, shared.ham, user) == pytest.approx(before, abs=0.05)


@pytest.mark.parametrize(("kind", "label"), [("report", "spam"), ("revoke", "ham")])
def test_reporting_teaches_locally(shared, user, kind, label):
    assert spamc(shared.socket, "-u", user, "-C", kind, stdin=note(1)).returncode == 0
    with Filter(shared.home, user) as spam_filter:
        assert spam_filter.taught(note(1)) == label


def test_the_port_refuses_lessons_and_spamc_notices(shared, user):
    assert spamc(shared.port, "-u", user, "-L", "spam", stdin=note(1)).returncode != 0
    assert exchange(shared.port, tell_request(note(1), "spam", user)).startswith(b"SPAMD/1.0 77 ")
    with Filter(shared.home, user) as spam_filter:
        assert spam_filter.taught(note(1)) is None


@pytest.mark.parametrize(
    "headers", [[], ["Set: local"], ["Set: local", "Message-class: eggs"], ["Set: local", "Remove: local"]]
)
def test_an_unclear_lesson_is_refused(shared, user, headers):
    assert shared.daemon.ask(spamd_request("TELL", note(1), user, *headers)).startswith(b"SPAMD/1.0 64 ")


def test_a_lesson_from_the_command_line_counts_at_once(shared, user, cli):
    assert margin(shared.daemon, shared.ham, user) < 0
    cli("spam", "learn", "--spam", "--home", shared.home, "--user", user, stdin=shared.ham)
    assert b"Spam: True" in shared.daemon.ask(spamd_request("CHECK", shared.ham, user))


def test_users_are_listed_and_deleted_under_a_running_daemon(shared, user, cli):
    before = margin(shared.daemon, shared.ham, user)
    assert user not in cli("spam", "users", "list", "--home", shared.home).output
    shared.daemon.ask(tell_request(shared.ham, "spam", user))
    assert re.search(rf"{user} +1 +0", cli("spam", "users", "list", "--home", shared.home).output)
    cli("spam", "users", "delete", user, "--home", shared.home)
    assert margin(shared.daemon, shared.ham, user) == before
    assert "no user" in cli("spam", "users", "delete", user, "--home", shared.home, status=1).output


@pytest.mark.parametrize("name", ["../outside", "..", "a/b", "x'; DROP TABLE lessons; --", "a\0b", "x" * 5000])
def test_a_name_reaches_neither_files_nor_the_main_model(shared, name):
    before = margin(shared.daemon, shared.ham)
    reply = shared.daemon.ask(tell_request(shared.ham, "spam", name))
    assert reply.startswith((b"SPAMD/1.1 0 ", b"SPAMD/1.0 67 "))
    assert margin(shared.daemon, shared.ham) == before
    assert {path.name for path in Path(shared.home).parent.iterdir()} == {"home", "spamd.sock"}
    assert all(path.is_file() for path in Path(shared.home).iterdir())


def test_an_oversized_message_is_refused_and_spamc_passes_it_on(shared):
    with connect(shared.port) as connection:
        connection.sendall(b"PROCESS SPAMC/1.5\r\nContent-length: 3000000\r\n\r\n")
        assert read_all(connection).startswith(b"SPAMD/1.0 65 ")
    large = shared.spam + b"padding\n" * 400_000
    assert spamc(shared.port, "-s", "9000000", stdin=large).stdout == large


def test_a_dripping_client_is_dropped_while_others_are_served(shared):
    with connect(shared.port) as slow:
        slow.sendall(b"CHECK SPAMC/1.5\r\nContent-length: 1000\r\n\r\n")
        for _ in range(5):
            slow.sendall(b"x")
            assert b"Spam: True" in exchange(shared.port, spamd_request("CHECK", shared.spam))
            time.sleep(0.1)
        assert slow.recv(100).startswith(b"SPAMD/1.0 79 ")


@pytest.mark.parametrize("protocol", ["spamd", "http"])
def test_idle_connections_cannot_keep_out_busy_ones(shared, protocol):
    address, request, success = {
        "spamd": (shared.port, spamd_request("CHECK", shared.spam), b"Spam: True"),
        "http": (parse_address(shared.daemon.http), b"GET /openapi.json HTTP/1.0\r\n\r\n", b"200 OK"),
    }[protocol]
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as stack:
        oldest, *_, busy = [stack.enter_context(connect(address)) for _ in range(server.MAX_CONNECTIONS + 10)]
        busy.sendall(request)
        assert success in read_all(busy)
        oldest.settimeout(1)  # Sooner than its own deadline.
        assert oldest.recv(9) in (b"", b"SPAMD/1.0")


def test_large_messages_share_a_budget_that_typical_ones_do_not_need(shared, monkeypatch):
    monkeypatch.setattr(server, "MAX_HELD_BYTES", 500_000)
    options = ServeOptions(home=shared.home)
    large = spamd_request("CHECK", shared.spam + b" " * 1_000_000)
    packed = spamd_request("CHECK", zlib.compress(shared.spam + b" " * 1_000_000), None, "Compress: zlib")

    def clients(address, spamd):
        with connect(address) as hog:
            hog.sendall(large[:-1])
            wait_for(lambda: spamd.held_bytes > 900_000, "the first large message")
            replies = [exchange(address, request) for request in (large, packed, spamd_request("CHECK", shared.spam))]
        wait_for(lambda: spamd.held_bytes == 0, "the budget to be freed")
        return [reply.split()[1] for reply in (*replies, exchange(address, large))]

    async def run():
        with listening("0") as listener, closing(Service(options, Metrics())) as service:
            spamd = server.SpamdServer(service, options)
            spamd.listen(listener)
            codes = await asyncio.to_thread(clients, listener.getsockname(), spamd)
            await spamd.finish()
            return codes

    assert uvloop.run(run()) == [b"75", b"75", b"0", b"0"]


def test_a_client_that_vanishes_mid_lesson_harms_nothing(shared, user):
    with connect(shared.socket) as gone:
        gone.sendall(tell_request(note(2), "spam", user))
        gone.shutdown(socket.SHUT_RDWR)
    assert shared.daemon.ask(tell_request(note(3), "spam", user)).startswith(b"SPAMD/1.1 0 ")
    assert "failed" not in shared.daemon.log


def test_the_log_holds_no_message_text(shared, user):
    secret = b"From: quince@example.test\nSubject: quince\n\nquince\n"
    for request in (spamd_request("PROCESS", secret, user), tell_request(secret, "ham", user), secret):
        shared.daemon.ask(request)
    shared.daemon.ask(b"CHECK SPAMC/1.5\r\nquince\r\n\r\n")
    assert f"lesson=ham user={user}" in shared.daemon.log
    assert "quince" not in shared.daemon.log
