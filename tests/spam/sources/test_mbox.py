import io
import mailbox
import random
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.spam.sources import mbox, scan

ENVELOPE = b"From ann@example.org Mon Jan  5 10:00:00 2026\n"
PLAIN = b"Subject: plain\n\nNothing special.\n"
TRICKY = b"Subject: tricky\n\nFrom the start\n>From a quotation\n\n" + ENVELOPE + b"Subject: forwarded\n\nInside.\n\n"


def mboxrd(messages):
    return b"".join(ENVELOPE + re.sub(rb"(?m)^(>*From )", rb">\1", raw) + b"\n" for raw in messages)


def mboxo(messages):
    return b"".join(ENVELOPE + raw.replace(b"\nFrom ", b"\n>From ") + b"\n" for raw in messages)


def counted(raw):
    return b"Content-Length: %d\n" % len(raw.split(b"\n\n", 1)[1]) + raw


def mboxcl2(messages):
    return b"".join(ENVELOPE + raw + b"\n" for raw in messages)


def split(data):
    spans = mbox.spans(io.BytesIO(data), mbox.first_envelope(data))
    return [mbox.unwrap(data[span.start : span.end], span.quoted) for span in spans]


lines = st.sampled_from([b"", b"text", b"From here", b">From here", b">>From x", ENVELOPE[:-1], b"To: a", b"\xff\x00"])
messages = st.lists(st.lists(lines).map(lambda body: b"\n".join([b"Subject: s\n", *body, b""])), min_size=1)


@given(messages, st.sampled_from([7, 64, 1 << 20]))
def test_the_reversible_dialects_give_back_every_byte_wherever_blocks_end(raws, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mbox, "BLOCK_BYTES", block_bytes)
        assert split(mboxrd(raws)) == raws
        assert split(mboxrd(raws).replace(b"\n", b"\r\n")) == [raw.replace(b"\n", b"\r\n") for raw in raws]
        assert split(mboxcl2(map(counted, raws))) == list(map(counted, raws))


def test_the_irreversible_dialects_differ_only_in_quoting():
    assert split(mboxo([TRICKY, PLAIN])) == [TRICKY.replace(b">From a", b"From a"), PLAIN]
    mboxcl = [counted(raw.replace(b"\nFrom ", b"\n>From ")) for raw in (TRICKY, PLAIN)]
    assert split(mboxcl2(mboxcl)) == mboxcl


def test_it_reads_what_pythons_mailbox_writes(tmp_path):
    raws = [PLAIN, b"Subject: b\n\nFrom me to you\n", b"no header at all\n", b"\nonly a body\n"]
    box = mailbox.mbox(tmp_path / "box")
    for raw in raws:
        box.add(raw)
    box.close()
    assert [ref.read() for ref in scan([tmp_path / "box"])] == raws


@pytest.mark.parametrize("length", [b"0", b"3", b"40", b"999999999999", b"-1", b"9" * 5000, b"many"])
def test_a_wrong_content_length_swallows_nothing(length):
    lying = b"Content-Length: " + length + b"\n" + PLAIN
    assert split(mboxcl2([lying, PLAIN, PLAIN])) == [lying, PLAIN, PLAIN]


@pytest.mark.parametrize(
    "envelope",
    [
        b"From - Mon Jan 05 10:00:00 2026",
        b"From ",
        b"From MAILER-DAEMON",
        b"From somebody some day",
        b"From 1734@xxx Mon Jan 05 10:00:00 +0000 2026",
        b'From "ann lee"@example.org  Mon Jan  5 10:00 2026',
        b"From ann at example.org  Mon Jan  5 10:00:00 2026",
        b"From ann@example.org lun. janv. 5 2026",
    ],
)
def test_each_programs_envelope_separates(envelope):
    assert split((envelope + b"\n" + PLAIN) * 3) == [PLAIN] * 3


def test_prose_that_was_never_quoted_does_not_separate():
    prose = b"Subject: s\n\nFrom what I hear\nNote: this\n\nFrom Mon Jan 5 2026 at 10:00 we close.\n\nFrom \nhttp://x\n"
    assert split(mboxcl2([prose, PLAIN])) == [prose, PLAIN]


def test_a_byte_order_mark_or_empty_lines_may_come_first():
    assert split(b"\xef\xbb\xbf\r\n" + mboxrd([PLAIN, PLAIN])) == [PLAIN, PLAIN]


def test_damaged_files_are_covered_from_end_to_end():
    generator = random.Random(1)
    pieces = [ENVELOPE, b"\n", b"\r\n", b"From ", b"Content-Length: 7\n", b"Content-Length: 0\n\n", b"A: b\n", b"\0"]
    for _ in range(3000):
        data = ENVELOPE + b"".join(generator.choices(pieces, k=generator.randrange(30)))
        data = data[: generator.randrange(5, len(data) + 1)]
        spans = list(mbox.spans(io.BytesIO(data)))
        assert [span.start for span in spans] == [0] + [span.end for span in spans[:-1]]
        assert spans[-1].end == len(data)
        assert all(data.startswith(b"From ", span.start) for span in spans)


def test_memory_does_not_grow_with_the_file(tmp_path):
    (tmp_path / "box").write_bytes(mboxrd([PLAIN + b"A line of text.\n" * 1000]) * 2000)
    tracemalloc.start()
    try:
        assert sum(len(ref.read()) > 16_000 for ref in scan([tmp_path / "box"])) == 2000
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()
