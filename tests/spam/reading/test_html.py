import pytest

from mailmargin.spam import read_message
from mailmargin.spam.reading.excerpt import DOUBTFUL_END_BYTES, DOUBTFUL_START_BYTES
from mailmargin.spam.reading.html import read_html
from tests.spam.mail import html


def shown(html):
    return " ".join(read_html(html.encode()).text.decode().split())


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="display:none">pad</div>',
        "<DIV STYLE='color:red; DISPLAY : None !important'><p>pad<b>pad</b></div>",
        "<span style=visibility:hidden>pad</span>",
        '<span style="opacity:0.0">pad</span>',
        '<span style="font-size:0">pad</span>',
        '<span style="font-size: 1px">pad</span>',
        '<div style="max-height:0px;overflow:hidden">pad</div>',
        '<div style="position:absolute;left:-9999px">pad</div>',
        "<p hidden>pad",
        "<font color=#FFFFFF>pad</font>",
        '<span style="color: white; background: #fff">pad</span>',
        '<style><!-- p.a, #b { display: none } --></style><p class="x a">pad</p><i id=b>pad</i>',
        "<style>.a{max-height:0}</style><p class=a style=overflow:hidden>pad</p>",
        "<svg><title>pad</title></svg>",
    ],
)
def test_text_that_seems_hidden_is_set_apart(hidden):
    text, doubtful, _ = read_html(f"<html><body>{hidden}<p>Seen</p></body></html>".encode())
    assert text.split() == [b"Seen"]
    assert doubtful.count(b"pad") == hidden.count("pad")


@pytest.mark.parametrize(
    "markup",
    [
        "<style>a > b { color: red } /* </b> pad */</style><title>pad</title><script>pad('<p>')</script>",
        "<!-- pad > pad --><!DOCTYPE pad><?pad?>",
        '<img alt="pad > pad">',
    ],
)
def test_markup_is_no_text(markup):
    assert read_message(html(f"{markup}<p>Seen")).text.split() == ["Seen"]


@pytest.mark.parametrize(
    "visible",
    [
        '<td bgcolor="#000080"><font color=white>Too</font></td>',
        '<a style="background-color:blue;color:#ffffff">Too</a>',
        '<td style="font-size:0px"><div style="font-size:14px">Too</div></td>',
        '<span style="font-size:1.5em;opacity:0.5;text-decoration:none;margin-top:-5px">Too</span>',
        "<table><tr><td><font color=white>pad</td><td>Too</table>",
        "<style>@media (max-width:9px) { .a { display:none } } .a b { display:none }</style><p class=a>Too",
        "<input type=hidden>Too",
        '<style>.hero{background:#003}</style><div class=hero><span style="color:#fff">Too</span></div>',
        "<style>p, td { background: navy }</style><p><font color=white>Too",
        '<style>.a{display:none}</style><div style="display:block" class=a>Too</div>',
        "<style>span.b{display:none}</style><div class=b>Too</div>",
        '<div style="visibility:hidden"><b style="visibility:visible">Too</b></div>',
        '<div style="max-height:0">Too</div>',
    ],
)
def test_visible_text_stays(visible):
    assert shown(f"<p>Seen</p>{visible}") == "Seen Too"


def test_inline_tags_join_words_and_blocks_part_them():
    assert shown("V<b>ia</b><!-- x -->gra<br>one<td>two</td>1 < 2") == "Viagra one two 1 < 2"


def test_references_are_decoded():
    assert shown(f"a&nbsp;&amp;&eacute;&#x4e2d;&#{'0' * 5000}65;&#{'9' * 5000};&#xd800;") == "a &é中A\ufffd\ufffd"


def test_a_part_that_would_show_nothing_shows_everything():
    assert shown("<style>.a{display:none} .a{display:block}</style><p class=a>Seen") == "Seen"


def test_links_are_collected():
    assert read_html(b'<a href="http://a.example/x">.<img src=b.gif>').links.split() == [
        b"http://a.example/x",
        b"b.gif",
    ]


def test_a_pitch_that_only_seems_hidden_reaches_the_excerpt_behind_any_visible_text():
    pitch = "<style>div > p {background:#003}</style><div><p style=color:white>Cheap pills here</div>"
    read = read_message(html(f"<p>{'Ordinary words. ' * 500}</p>{pitch}<p>{'More of them. ' * 500}"))
    assert b"Cheap pills here" in read.excerpt
    assert read.text.split()[-3:] == ["Cheap", "pills", "here"]


def test_hidden_padding_takes_only_its_own_budget():
    pitch = "<p>" + "Cheap pills here. " * 200
    plain, padded = (read_message(html(body)).excerpt for body in (pitch, f"<i hidden>{'pad ' * 9000}</i>{pitch}"))
    assert plain.split(b"\f")[1] in padded
    assert len(padded) - len(plain) == 1 + DOUBTFUL_START_BYTES + DOUBTFUL_END_BYTES
