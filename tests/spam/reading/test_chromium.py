"""No word that Chromium shows may be missing from what the filter reads."""

import random
import re

import pytest

from benchmarks.browser import chromium
from mailmargin.spam import read_message
from tests.spam.mail import html

SHEETS = [
    ".a{display:none} .b{background:#003} span.c{display:none}",
    ".a{display:none} div .a{display:block} .b{visibility:hidden} .c{visibility:visible}",
    "*{display:block !important; font-size:14px !important; opacity:1 !important} @media screen{.a{color:red}}",
]
STYLES = ["display:none", "display:block", "visibility:hidden", "visibility:visible", "color:#fff", "font-size:0"]
STYLES += ["max-height:0", "max-height:0;overflow:hidden", "opacity:0", "left:-999px"]
TAGS = ["div", "span", "p", "td", "table", "b", "a", "head", "body", "svg", "textarea", "xmp", "iframe", "noembed"]
ODD_MARKUP = ["<!--", "-->", "<!-->", '<a /="', '<a=b="', '<a b=\x01"', '">', "<style!>", "<sty\x01le>", "<?", "<"]
# Each has a word that shows, though it seems to lie in a comment, a value or a style sheet.
TRICKS = [
    "<textarea><!-- w1 --></textarea>",
    "<xmp><style> w1 </style></xmp>",
    "<plaintext></plaintext><!-- w1 -->",
    "<iframe><!--</iframe> w1 -->",
    '<noembed><a b="</noembed> w1 ">',
    "<svg><style></svg> w1 </style>",
    '<a /="x> w1 ">',
    "<style!> w1 </style!>",
]


@pytest.fixture(scope="module")
def shown_words():
    with chromium() as browser:
        page = browser.new_context(offline=True).new_page()
        script = """sources => sources.map(source => {
            document.open(); document.write(source); document.close();
            if (!document.body.checkVisibility()) return "";  // Its innerText would be all its text.
            return [document.body.innerText, ...[...document.querySelectorAll("textarea")]
                .filter(area => area.checkVisibility()).map(area => area.value)].join(" ");
        })"""
        yield lambda sources: [set(re.findall(r"w\d+", text)) for text in page.evaluate(script, sources)]


def read_words(source):
    return set(re.findall(r"w\d+", read_message(html(source)).excerpt.decode()))


def random_page(draw):
    pieces = [f"<style>{draw.choice(SHEETS)}</style><p>Footer</p>"]
    for number in range(12):
        tag = draw.choice(TAGS)
        attribute = draw.choice(["", "hidden", f"class={draw.choice('abc')}", f'style="{draw.choice(STYLES)}"'])
        markup = draw.choice([f"<{tag} {attribute}>"] * 3 + [f"</{tag}>", draw.choice(ODD_MARKUP)])
        pieces.append(f"{markup} w{number} ")
    return "".join(pieces)


def test_markup_tricks_hide_nothing(shown_words):
    assert shown_words(TRICKS) == [{"w1"}] * len(TRICKS)
    assert [trick for trick in TRICKS if read_words(trick) != {"w1"}] == []


def test_random_pages_lose_no_word(shown_words):
    draw = random.Random(0)
    pages = [random_page(draw) for _ in range(400)]
    shown = shown_words(pages)
    assert sum(map(len, shown)) > 1000
    for page, words in zip(pages, shown, strict=True):
        assert words <= read_words(page), page
