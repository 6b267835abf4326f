import base64
import email.policy
import random
from email.message import EmailMessage

import pytest

from mailmargin.spam import read_message
from mailmargin.spam.reading import mime
from tests.spam.mail import message


def multipart(*parts, boundary="b"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/mixed; boundary="{boundary}"\n\n{body}--{boundary}--\n'


def read(text):
    return read_message(text.encode())


def test_broken_base64_gives_what_it_can():
    raw = message("SGVsbG8gd29y\nbGQ=\n--- list footer! ---", headers="Content-Transfer-Encoding: base64\n")
    assert read_message(raw).text == "Hello world"


def test_a_missing_boundary_still_gives_the_text():
    read = read_message(message("Buy now", headers="Content-Type: multipart/mixed; boundary=x\n"))
    assert (read.text, read.unreadable) == ("Buy now\n", True)


@pytest.mark.parametrize(
    ("encoding", "body", "text"),
    [
        ("base64", "SGk=\nIHRoZXJl", "Hi there"),
        ("BASE64 (comment)", "SGkgdGhlcmU", "Hi there"),
        ("quoted-printable", "Hi th= \nere ===== caf=C3=A9 naïve", "Hi there ===== café naïve"),
    ],
)
def test_transfer_encodings_as_programs_write_them(encoding, body, text):
    assert read(f"Content-Transfer-Encoding: {encoding}\n\n{body}").text == text


def test_a_boundary_may_begin_with_its_parents():
    inner = multipart("\none --b", "\ntwo", boundary="b.ALT")
    assert read(multipart(inner, "\nthree") + "epilogue").text == "one --b\ntwo\nthree"


def test_an_inner_multipart_without_its_boundary_still_gives_its_text():
    broken = read(multipart("\none", "Content-Type: multipart/mixed; boundary=other\n\ntwo"))
    assert (broken.text, broken.unreadable) == ("one\ntwo", True)


def test_an_encoded_message_inside_is_read():
    inner = base64.b64encode(multipart("\ninside").encode()).decode()
    assert (
        read(multipart(f"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n{inner}")).text == "inside"
    )


@pytest.mark.parametrize(
    ("field", "name"),
    [
        ("Content-Type: image/png; NAME=a b.png", "a b.png"),
        (r'Content-Disposition: inline; x="; filename=no"; filename="a;\"b"', 'a;"b'),
        ('Content-Type: image/png; name="=?utf-8?q?caf=C3=A9?="', "café"),
        ("Content-Disposition: attachment; filename*=koi8-r'ru'%C4%C1", "да"),
        ("Content-Disposition: attachment; filename*1=.pdf;\n filename*0*=utf-8''caf%C3%A9", "café.pdf"),
    ],
)
def test_file_names(field, name):
    assert read(multipart(f"{field}\n\nx")).attachments == [name]


@pytest.mark.parametrize("limit", ["MAX_PARTS", "MAX_DEPTH"])
def test_what_lies_past_a_limit_is_read_as_text(limit, monkeypatch):
    monkeypatch.setattr(mime, limit, 1)
    past = read(multipart("\none", multipart("\ntwo", boundary="c"), "\nthree"))
    assert past.unreadable
    assert all(word in past.text for word in ("one", "two", "three"))


def random_tree(draw, depth):
    entity = EmailMessage()
    shape = draw.choice(["text", "file", "multipart", "multipart", "message"][: 5 if depth else 2])
    if shape == "text":
        words = " ".join(draw.choices(["café", "--", "\n", "\n--", "=", "From ", "x" * 90], k=draw.randrange(9)))
        entity.set_content(words, cte=draw.choice(["8bit", "base64", "quoted-printable"]))
    elif shape == "file":
        name = draw.choice(["a.pdf", "naïve résumé " * 9 + ".pdf", 'a "b"; c'])
        entity.set_content(draw.randbytes(draw.randrange(200)), "application", "pdf", filename=name)
    elif shape == "message":
        entity.set_content(random_tree(draw, depth - 1))
    else:
        entity.make_mixed()
        for _ in range(draw.randrange(1, 4)):
            entity.attach(random_tree(draw, depth - 1))
    return entity


@pytest.mark.parametrize("policy", [email.policy.default, email.policy.SMTP])
def test_parts_are_those_that_pythons_parser_finds(policy):
    draw = random.Random(1)
    for _ in range(60):
        raw = random_tree(draw, 4).as_bytes(policy=policy)
        leaves = [part for part in email.message_from_bytes(raw, policy=policy).walk() if not part.is_multipart()]
        expected = [(part.get_content_type(), part.get_filename(""), part.get_payload(decode=True)) for part in leaves]
        assert [(part.kind, part.name, part.content()) for part in read_message(raw).structure().parts] == expected
