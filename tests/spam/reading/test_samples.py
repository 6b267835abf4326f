"""Reading, against another project's parses of MIME samples and against Lexbor on real HTML."""

import json
import re

from selectolax.lexbor import LexborHTMLParser

from benchmarks.data import data_path
from mailmargin.spam import read_message
from mailmargin.spam.reading.header_scan import split_head
from mailmargin.spam.reading.html import read_html
from mailmargin.spam.reading.mime import read_body
from tests.spam.mail import real


def letters(text):
    return "".join(text.split())


def pattern(text):
    """The other parser gives up on bytes that have no declared charset, where we guess."""
    return re.escape(letters(text)).replace("\ufffd", ".")


def lexbor_text(html):
    tree = LexborHTMLParser(html)
    tree.strip_tags(["style", "script", "title"])
    return tree.text()


def samples():
    for file in sorted(data_path("data/mime").glob("*/*.eml")):
        name = f"{file.parent.name}/{file.stem}"
        yield name, read_message(file.read_bytes()), json.loads(file.with_suffix(".json").read_text())


def test_subjects_match():
    compared = 0
    for name, message, expected in samples():
        for header in expected["parts"][0]["headers"]:
            if header["name"] == "subject" and header["value"] != "Empty":
                assert re.fullmatch(pattern(header["value"]["Text"]), letters(message.subject)), name
                compared += 1
    assert compared > 55


def test_the_shown_text_has_every_expected_body():
    differing, compared = [], 0
    for name, message, expected in samples():
        for index in expected["html_body"]:
            ((kind, content),) = expected["parts"][index]["body"].items()
            if kind in ("Text", "Html"):
                compared += 1
                if not re.search(pattern(lexbor_text(content) if kind == "Html" else content), letters(message.text)):
                    differing.append(name)
    assert compared > 55
    assert differing == []


def test_encoded_words_match():
    cases = json.loads(data_path("data/mime/headers/unstructured.json").read_text())
    read = [letters(read_message(f"Subject:{case['header']}".encode()).subject) for case in cases]
    assert read == [letters(case["expected"]) for case in cases]


def test_real_html_gives_lexbors_text():
    same = []
    for raw, _ in real("trec06p", 20_000, 23_000):
        head, start = split_head(raw)
        for html, is_html, _ in read_body(head, raw, start).texts:
            if is_html and not any(hint in html.lower() for hint in (b"fff", b"white", b"none", b"hidden", b"size:")):
                same.append(letters(read_html(html).text.decode()) == letters(lexbor_text(html)))
    assert len(same) > 100
    assert sum(same) >= 0.99 * len(same)
