"""Messages whose shape is built to cost a parser dear. Run as a module, it reads them under caps on its resources."""

import base64
import itertools
import random
import resource
import time

from mailmargin.spam import read_message

TOP = b"From: a@example.org\nSubject: x\n"
PITCH = b"\n\nCheap pills here\n"
MULTIPART = b"Content-Type: multipart/mixed; boundary=%s\n\n--%s\n"
MESSAGE = b"Content-Type: message/rfc822\n\n"
ENCODED_MESSAGE = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n"


def filled(unit, size):
    return unit * (size // len(unit))


def nested(levels):
    return b"".join(MULTIPART % (b"b%d_" % level, b"b%d_" % level) for level in range(levels))


def parts(header, size):
    return MULTIPART % (b"b", b"b") + filled(header + b"\n\nx\n--b\n", size)


def in_base64(raw):
    return b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(raw + PITCH)


# Each makes about that many bytes.
SHAPES = {
    "nested multiparts": lambda size: nested(size // 55),
    "nested multiparts around dashes": lambda size: nested(90) + filled(b"\n--b", size),
    "nested messages": lambda size: MESSAGE * 250 + filled(b"\nline of text", size),
    "nested encoded messages": lambda size: ENCODED_MESSAGE * 250 + filled(b"\nline of text", size),
    "nesting inside base64": lambda size: in_base64(nested(size // 75)),
    "broken encoded words": lambda size: nested(1) + b'Content-Type: text/plain; name="' + filled(b"=?", size),
    "encoded words": lambda size: nested(1) + b"Subject:" + filled(b" =?utf-8?q?a?=", size),
    "names in encoded words": lambda size: parts(b"Content-Type: a/b; name=" + b"=?a?q?a?==?b?q?a?=" * 500, size),
    "parameters": lambda size: parts(b"Content-Type: a/b; name*0=a" + b';a="' * 4000, size),
    "header lines": lambda size: nested(1) + filled(b"a:\n", size),
    "empty parts": lambda size: nested(1) + filled(b"--b0_\n", size),
    "near misses": lambda size: nested(1) + filled(b"--b0_x\n", size),
    "spaces after delimiters": lambda size: nested(1) + b"\n--b0_" + filled(b" ", size) + b"x",
    "eight-bit parts": lambda size: parts(b"\n" + bytes(range(128, 256)) * 8, size),
    "style rules": lambda size: parts(b"Content-Type: text/html\n\n<style>" + b".a{display:none}" * 500, size),
    "frames": lambda size: b"Content-Type: text/html\n\n" + filled(b"<iframe><!--</iframe>", size),
    "open frames": lambda size: b"Content-Type: text/html\n\n" + filled(b"<noembed>", size),
    "meta tags": lambda size: parts(b"Content-Type: text/html\n\n\xe9" + b"<meta " * 1400, size),
}


def random_shape(draw, size):
    """Runs of structure, each repeated from once to thousands of times."""
    units = [MULTIPART % (b"b", b"b"), nested(3), MESSAGE, ENCODED_MESSAGE, b"--b\n", b"--b--\n", b"--b1_\n", b"\n"]
    units += [b"Content-Type: multipart/digest; boundary=b\n\n", b"Content-Transfer-Encoding: base64\n\n", b"QQ=="]
    units += [b"Content-Type: text/html\n\n", b"<p hidden>a", b"<textarea>", b"<svg>", b" =?a?b?", b"\xe4\xe0", b";a=b"]
    raw = b""
    while len(raw) < size:
        raw += draw.choice(units) * draw.choice([1, 1, 2, 30, 3000])
        if draw.random() < 0.03:
            raw = in_base64(raw)
    return raw[:size]


def read_under_caps(size=1 << 20):
    read_message(TOP + parts(b"Content-Type: text/html\n\n<style>a{}</style>\xe9", 100))  # Loads the compiled code.
    with open("/proc/self/statm") as sizes:
        address_space = int(sizes.read().split()[0]) * resource.getpagesize() + 64 * size
    resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space))
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 30,) * 2)  # Quadratic work takes minutes.
    draw = random.Random(0)
    fixed = ((name, TOP + shape(size) + PITCH) for name, shape in SHAPES.items())
    drawn = ((f"random {number}", TOP + random_shape(draw, size // 4)) for number in range(60))
    for name, raw in itertools.chain(fixed, drawn):
        print(name, flush=True)
        assert b"Cheap pills here" in read_message(raw).excerpt or name not in SHAPES


if __name__ == "__main__":
    read_under_caps()
