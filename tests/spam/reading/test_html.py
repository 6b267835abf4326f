import pytest

from mailmargin.spam.reading.html import read_html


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
        "<style>a > b { color: red } /* </b> pad */</style><title>pad</title><script>pad('<p>')</script>",
        "<!-- pad > pad --><!DOCTYPE pad><?pad?>",
        '<img alt="pad > pad">',
    ],
)
def test_hidden_text_is_left_out(hidden):
    assert shown(f"<html><body>{hidden}<p>Seen</p></body></html>") == "Seen"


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
