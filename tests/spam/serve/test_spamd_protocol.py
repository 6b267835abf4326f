import contextlib
import itertools
import random
import tracemalloc
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.daemon import spamd_request, tell_request
from mailmargin.spam.serve.spamd.protocol import VERBS, Code, Refusal, RequestReader

LIMIT = 10_000
MESSAGE = b"Subject: hello\r\n\r\nA line.\r\n\r\nAnother.\r\n"


def read(*pieces):
    reader = RequestReader(LIMIT)
    for piece in pieces:
        if (request := reader.feed(piece)) is not None:
            return request
    return reader.end()


@given(st.binary(max_size=300), st.lists(st.integers(0, 400)), st.booleans())
def test_a_request_reads_the_same_however_it_is_cut(message, cuts, compress):
    wire = spamd_request(
        "PROCESS", *((zlib.compress(message), "zoë", "Compress: zlib") if compress else (message, "zoë"))
    )
    edges = [0, *sorted(cuts), len(wire)]
    request = read(*(wire[start:end] for start, end in itertools.pairwise(edges)))
    assert (request.verb, request.version, request.user) == ("PROCESS", (1, 5), "zoë")
    assert request.message(LIMIT) == message


@pytest.mark.parametrize(
    "wire",
    [
        b"CHECK SPAMC/1.5\nContent-length: %d\n\n%s" % (len(MESSAGE), MESSAGE),
        b"CHECK SPAMC/1.5\r\nCONTENT-LENGTH:%d \r\nX-New: \xff\r\n\r\n%s" % (len(MESSAGE), MESSAGE),
        b"CHECK SPAMC/1.2\r\n\r\n" + MESSAGE,
        spamd_request("CHECK", MESSAGE) + b"\r\n",
    ],
    ids=["bare line feeds", "capitals and an unknown header", "no length", "a line end too many"],
)
def test_other_clients_spellings_are_read(wire):
    assert read(wire).payload == MESSAGE


def test_an_old_ping_needs_no_blank_line():
    assert RequestReader(LIMIT).feed(b"PING SPAMC/1.2\r\n").verb == "PING"


def test_a_connection_that_says_nothing_is_no_error():
    assert read() is None


@pytest.mark.parametrize(
    ("wire", "code"),
    [
        (b"POST / HTTP/1.1\r\n", Code.EX_PROTOCOL),
        (b"DANCE SPAMC/1.5\r\n", Code.EX_PROTOCOL),
        (b"C" * 9000, Code.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 2000, Code.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nno colon\r\n\r\n", Code.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nUser: \xff\r\n\r\n", Code.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nUser: ann\r\nUser: bob\r\n\r\n", Code.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", Code.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nContent-length: " + b"9" * 5000 + b"\r\n\r\n", Code.EX_PROTOCOL),
        (b"CHECK SPAMC/1.5\r\nContent-length: 10001\r\n\r\n", Code.EX_DATAERR),
        (b"CHECK SPAMC/1.5\r\n\r\n" + b"x" * 10001, Code.EX_DATAERR),
        (b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n", Code.EX_PROTOCOL),
        (spamd_request("CHECK", MESSAGE, None, "Compress: gzip"), Code.EX_PROTOCOL),
        (spamd_request("PROCESS", MESSAGE) + b"the rest of the mail", Code.EX_PROTOCOL),
    ],
    ids=lambda value: value.name if isinstance(value, Code) else ascii(value[-24:]),
)
def test_a_bad_request_is_refused_without_waiting_for_more(wire, code):
    with pytest.raises(Refusal) as refused:
        RequestReader(LIMIT).feed(wire)
    assert refused.value.code == code


@pytest.mark.parametrize("length", [3, 20, -1])
def test_a_request_cut_short_is_refused(length):
    with pytest.raises(Refusal):
        read(spamd_request("PROCESS", MESSAGE)[:length])


@pytest.mark.parametrize("stream", [b"plain", zlib.compress(MESSAGE)[:-5], zlib.compress(MESSAGE) * 2])
def test_a_damaged_stream_is_refused(stream):
    with pytest.raises(Refusal):
        read(spamd_request("CHECK", stream, None, "Compress: zlib")).message(LIMIT)


def test_compression_cannot_get_round_the_size_limit():
    request = read(spamd_request("CHECK", zlib.compress(bytes(9_000_000)), None, "Compress: zlib"))
    tracemalloc.start()
    with pytest.raises(Refusal, match="over 10000 bytes"):
        request.message(LIMIT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_fuzzed_requests_are_read_or_refused():
    chance = random.Random(6)
    seeds = [
        *(spamd_request(verb, MESSAGE, "ann") for verb in sorted(VERBS)),
        spamd_request("CHECK", zlib.compress(MESSAGE), None, "Compress: zlib"),
        tell_request(MESSAGE, "spam", "ann"),
    ]
    splices = [b"", b"\r\n", b"\n", b"\r", b":", b"\0", b"\xff", b"-", b"9" * 30, "²".encode(), b" " * 9000, *seeds]
    accepted = 0
    for _ in range(20_000):
        wire = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(wire) + 1)
            wire[at : at + chance.randrange(4)] = chance.choice([chance.choice(splices), chance.randbytes(1)])
        cut = chance.randrange(len(wire) + 1)
        with contextlib.suppress(Refusal):
            request = read(bytes(wire[:cut]), bytes(wire[cut:]))
            assert request.verb in VERBS
            assert len(request.message(LIMIT)) <= LIMIT
            accepted += 1
    assert 1000 < accepted < 19_000
