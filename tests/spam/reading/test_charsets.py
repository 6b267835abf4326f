import base64
import encodings

import pytest

from mailmargin.spam import read_message
from tests.spam.mail import message

CHINESE = "会议改到星期四下午，请大家准时参加并带上报告"
RUSSIAN = "Встреча перенесена на четверг, приходите вовремя"


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "发票镕"),
        ("koi8-r", "koi8-r", "Привет"),
        ("iso-2022-jp", "iso-2022-jp", "こんにちは"),
        ("windows-874", "cp874", "สวัสดี"),
        ("x-sjis", "cp932", "日本語"),
        ("utf-16", "utf-16", "héllo"),
        ("iso-8859-1", "cp1252", "“café”"),
        ("unknown-8bit", "utf-8", "naïve"),
        ("us-ascii", "utf-8", "naïve"),
        ("zlib", "ascii", "plain"),
    ],
)
def test_charsets(label, codec, text):
    encoded = base64.b64encode(text.encode(codec)).decode()
    fields = f"Content-Type: text/plain; charset={label}\nContent-Transfer-Encoding: base64\n"
    read = read_message(message(encoded, f"=?{label}?B?{encoded}?=", fields))
    assert (read.subject, read.text) == (text, text)


def mail(body=b"Hello", subject=b"Test", content_type=b"text/plain"):
    return b"From: a@example.org\nSubject: %s\nContent-Type: %s\n\n%s" % (subject, content_type, body)


def in_multipart(subject, charset):
    part = b"--b\nContent-Type: text/plain; charset=%s\n\nHello\n--b--\n" % charset
    return mail(part, subject, b"multipart/alternative; boundary=b")


@pytest.mark.parametrize("declared", [b"", b"; charset=us-ascii", b"; charset=default"])
@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("gbk", CHINESE),
        ("big5", "會議改到星期四下午，請大家準時參加並帶上報告"),
        ("cp932", "会議は木曜日の午後に変更になりました。よろしくお願いします"),
        ("cp949", "회의가 목요일 오후로 변경되었습니다. 꼭 참석해 주세요"),
        ("cp1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("cp1252", "Tickets cost £5, £10, £15 or £20, and £25 or £30 at the door"),
        ("cp1252", "Pádraig’s café in Tromsø: “très élégant” – schön, años"),
        ("cp1252", "© 2026"),
    ],
)
def test_text_that_names_no_charset(codec, text, declared):
    assert read_message(mail(text.encode(codec), content_type=b"text/plain" + declared)).text == text
    assert read_message(mail(subject=text.encode(codec), content_type=b"text/plain" + declared)).subject == text


def test_a_byte_order_mark_names_the_charset():
    assert read_message(mail(RUSSIAN.encode("utf-16"))).text == RUSSIAN


@pytest.mark.parametrize(
    ("content_type", "meta", "codec", "text"),
    [
        (b"text/html", '<META http-equiv="Content-Type" content="text/html; charset=gb2312">', "gbk", "会议"),
        (b"text/html; charset=iso-8859-1", "<meta charset='koi8-r'>", "koi8-r", "да"),
        (b"text/html; charset=windows-1251", "<meta charset=koi8-r>", "cp1251", "да"),
        (b"text/html", "<meta charset=koi8-r>", "utf-8", "да"),
        (b"text/html", "<meta charset=utf-16>", "cp1252", "café"),
    ],
)
def test_a_meta_tag_counts_where_the_header_and_the_bytes_leave_doubt(content_type, meta, codec, text):
    read = read_message(mail(f"{meta}{text}".encode(codec), text.encode(codec), content_type))
    assert (read.subject, read.text) == (text, text)


@pytest.mark.parametrize(
    ("subject", "charset", "expected"),
    [
        ("да".encode("cp1251"), b"windows-1251", "да"),
        ("да".encode(), b"windows-1251", "да"),
        ("да ".encode("koi8-r") + b"=?utf-8?q?caf=C3=A9?=", b"koi8-r", "да café"),
        ("お知らせがあります".encode("cp932"), b"iso-2022-jp", "お知らせがあります"),
        (b"caf\xe9", b"utf-16", "café"),
    ],
)
def test_a_raw_subject_is_in_its_parts_charset_if_it_can_be(subject, charset, expected):
    assert read_message(in_multipart(subject, charset)).subject == expected


@pytest.mark.parametrize(
    ("raw", "stored"),
    [
        (mail(subject=CHINESE.encode("gbk")), "1be3ecd39927549ea35892c462c7cb28"),
        (in_multipart(RUSSIAN.encode("cp1251"), b"windows-1251"), "72ee8acf107607d96e8c12fe81cba6ad"),
        (mail(subject=b"\xe4\xe0", content_type=b"text/plain; charset=cp1251"), "c5d4d8dbf4a01d595e0d5fc6953e121f"),
        (
            mail(subject=b"\xe4\xe0 =?KOI8_U?q?=C4?=", content_type=b"text/plain; charset=cp1251"),
            "61d3eb2739d9b97ad7ad7e94fa59aa34",
        ),
    ],
)
def test_identities_are_those_that_version_0_1_0_stored(raw, stored):
    assert read_message(raw).identity.hex() == stored


def test_unknown_charset_names_are_not_remembered():
    def read(numbers):
        for number in numbers:
            part = b"text/plain; charset=y%d; name*=z%d''a" % (number, number)
            raw = mail(b"--b\nContent-Type: %s\n\n\xe9" % part, b"=?x%d?q?a?=" % number, b"multipart/mixed; boundary=b")
            assert read_message(raw).text == "é"

    read([0])
    remembered = len(encodings._cache)
    read(range(1, 2000))
    assert len(encodings._cache) == remembered
