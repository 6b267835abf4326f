import random

import pytest

from mailmargin.spam import Filter
from mailmargin.spam.verdicts.authentication import sole_author, trusted_report, usual_server
from mailmargin.spam.verdicts.senders import Senders, parse_entry, read_vcard
from mailmargin.support.errors import InputError

PASS = "mx.home.example; dmarc=pass header.from=friend.example"


def mail(*reports, sender="Ann <Ann@Friend.example>", extra=""):
    results = "".join(f"Authentication-Results: {report}\r\n" for report in reports)
    return f"{results}From: {sender}\r\n{extra}Subject: Cheap pills\r\n\r\nBuy now.\r\n".encode()


@pytest.fixture(scope="module")
def accepts():
    with Filter.in_memory() as spam_filter:
        senders = Senders(spam_filter)
        senders.allow(["ann@friend.example", "@firm.example", "*.school.example"])
        senders.trust(["MX.home.example", "unnamed", "*.cloud.example"])
        senders.record_sent([b"Message-Id:\n <mine@home.example>\n\nHello\n"])

        def check(raw):
            verdict = spam_filter.classify(raw)
            assert verdict.label == "unsure" or verdict.reason.startswith(("accepted sender", "reply"))
            return verdict.label == "ham"

        yield check


@pytest.mark.parametrize(
    "report",
    [
        PASS,
        "mx.home.example 1;\r\n\tdkim=fail header.d=list.example;\r\n\tDKIM = Pass (2048; ok) header.d=friend.example",
        'mx.home.example; dkim=pass header.i="@mail.friend.example"',
        "mx.home.example; spf=pass (a (nested) comment) smtp.mailfrom=bounce@friend.example; dmarc=none",
        "spf=none (sender IP is 192.0.2.1) smtp.mailfrom=x.example;dmarc=pass action=none header.from=friend.example",
    ],
)
def test_a_sender_whose_domain_is_proved_is_accepted(accepts, report):
    assert accepts(mail(report))
    assert accepts(mail("scanner.example; none", report))


ICLOUD = [
    "bimi.cloud.example; bimi=none",
    "arc.cloud.example; arc=none",
    "dmarc.cloud.example; dmarc=pass header.from=friend.example",
    "dkim-verifier.cloud.example; dkim=pass header.d=friend.example",
]
OPENDMARC = [
    "mx.home.example; dmarc=none (p=none dis=none) header.from=friend.example",
    "mx.home.example; dkim=pass (2048-bit key) header.d=friend.example",
]


@pytest.mark.parametrize("reports", [ICLOUD, OPENDMARC])
def test_a_server_may_write_a_header_for_each_check(accepts, reports):
    assert accepts(b"Received: by mx.home.example\r\n" + mail(*reports))


@pytest.mark.parametrize(
    "reports",
    [
        [],
        ["evil.example; dmarc=pass header.from=friend.example"],
        ["mx.home.example.evil.example; dmarc=pass header.from=friend.example"],
        ["mx.home.example; none", PASS],
        ["mx.home.example; dmarc=none", PASS],
        ["mx.home.example; dkim=none", "mx.home.example; dkim=pass header.d=friend.example"],
        ["mx.home.example; spf=none", "evil.example; none", PASS],
        ["mx.home.example; spf=none\r\nReceived: from evil.example", PASS],
        ["mx.home.example; dkim=pass header.d=friend.example", "mx.home.example; dmarc=fail"],
        ["evilcloud.example; dmarc=pass"],
        ["a.cloud.example.evil.example; dmarc=pass"],
        ["mx.home.example; spf=none " + "x" * 9000, PASS],
        ["mx.home.example; dmarc=pass header.from=evil.example"],
        ["mx.home.example; spf=pass"],
        ["mx.home.example; spf=pass smtp.helo=friend.example"],
        ["mx.home.example; spf=pass smtp.mailfrom=friend.example@evil.example"],
        ["mx.home.example; dkim=pass header.d=notfriend.example"],
        ["mx.home.example; dkim=pass header.d=friend.example.evil.example"],
        ["mx.home.example; dkim=pass header.d=example"],
        ["mx.home.example; dkim=pass header.d=evil.example; dkim=fail header.d=friend.example"],
        ["mx.home.example; dkim=pass header.d=x.friend.example; dmarc=fail header.from=friend.example"],
        ["mx.home.example; spf=none (really; dmarc=pass header.from=friend.example)"],
        ['mx.home.example; spf=pass smtp.mailfrom="x; dmarc=pass "@evil.example'],
    ],
)
def test_a_forgery_gets_no_shortcut(accepts, reports):
    assert not accepts(mail(*reports))


@pytest.mark.parametrize(
    ("sender", "expected"),
    [
        ("ann@friend.example (Ann)", True),
        ('"Lee, Ann <x@y>" <ann@friend.example>', True),
        ("ann@friend.example <ann@friend.example>", True),
        ("anyone@firm.example", True),
        ("anyone@maths.school.example", True),
        ("anyone@school.example", True),
        ("bob@friend.example", False),
        ("anyone@sub.firm.example", False),
        ('"ann@friend.example" <eve@evil.example>', False),
        ("=?utf-8?q?=3Cann=40friend.example=3E?= <eve@evil.example>", False),
        ("eve@evil.example, <ann@friend.example>", False),
        ("eve@evil.example\r\nFrom: ann@friend.example", False),
    ],
)
def test_only_a_single_listed_address_counts(accepts, sender, expected):
    assert accepts(mail("mx.home.example; dmarc=pass", sender=sender)) == expected


def test_a_reply_must_cite_mail_that_was_really_sent(accepts):
    assert accepts(mail(extra="In-Reply-To: <mine@home.example>\r\n"))
    assert accepts(mail(extra="References: <a@b>\r\n <mine@home.example> <c@d>\r\n"))
    assert not accepts(mail(extra="In-Reply-To: <guess@home.example>\r\n"))
    assert not accepts(mail(extra="Message-ID: <mine@home.example>\r\n"))
    assert not accepts(mail("mx.home.example; dmarc=fail", extra="In-Reply-To: <mine@home.example>\r\n"))


def test_the_usual_server_must_have_checked_most_of_the_ham():
    assert usual_server([mail(PASS, "list.example; none"), mail(PASS), mail()]) == "mx.home.example"
    assert usual_server([mail("list.example; none"), mail(), mail()]) is None


def test_the_proposed_name_is_the_narrowest_that_proves_senders():
    assert usual_server([mail(*ICLOUD)] * 3) == "*.cloud.example"
    assert usual_server([mail(*OPENDMARC)] * 3) == "mx.home.example"
    many_names = [mail(f"atlas{n}.mail.{site}.big.example; dmarc=pass") for n in range(5) for site in ("east", "west")]
    assert usual_server(many_names) == "*.big.example"
    assert usual_server([mail("scanner.example; antivirus=pass")] * 3) is None
    assert usual_server([mail(f"mx.firm{n}.co.uk; dmarc=pass") for n in range(5)]) is None


@pytest.mark.parametrize("name", ["*", "*.com", "*.co.uk", "mx.*.example", "a b"])
def test_a_suffix_that_anyone_could_match_is_not_trusted(name):
    with Filter.in_memory() as spam_filter, pytest.raises(InputError):
        Senders(spam_filter).trust([name])


@pytest.mark.parametrize(
    ("typed", "entry"),
    [
        (" Ann Lee <Ann@Example.ORG>,", "ann@example.org"),
        ("mailto:ann@example.org", "ann@example.org"),
        ("*@example.org.", "example.org"),
        ("ann@bücher.example", "ann@xn--bcher-kva.example"),
    ],
)
def test_entries_as_people_type_them(typed, entry):
    assert parse_entry(typed) == entry


@pytest.mark.parametrize("typed", ["", "ann", "*.com", "ann@", "a b@example.org", "a\x1b@example.org", "a@b.c,d@e.f"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(InputError):
        parse_entry(typed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_vcard_gives_its_addresses_and_never_a_domain(tmp_path, encoding):
    card = (
        'BEGIN:VCARD\r\nFN:Zoë Example\r\nitem1.EMAIL;TYPE="a:b";PREF=1:Zoe@exam\r\n ple.org\r\nEMAIL:@example.net\r\n'
        "NOTE:not@example.org\r\nemail;INTERNET:mailto:z@example.com\r\nEND:VCARD\r\n"
    )
    (tmp_path / "a.vcf").write_bytes(card.encode(encoding))
    assert read_vcard(tmp_path / "a.vcf") == ["zoe@example.org", "z@example.com"]


def test_scrambled_headers_prove_nothing():
    generator = random.Random(1)
    pieces = [*'();"\\=<>@ ', "\n ", "dkim", "pass", "header.d", "evil.example", "mx"]
    for _ in range(3000):
        noise = "".join(generator.choices(pieces, k=generator.randrange(25)))
        head = mail(f"mx; {noise}", sender=noise)
        assert not trusted_report(head, ["mx"]).proves("friend.example")
        assert sole_author(head) != "ann@friend.example"
