"""What a person is shown of one message."""

from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailmargin.spam import Contribution, Verdict, read_message
from mailmargin.spam.inbox.search import searchable, terms_of
from mailmargin.spam.inbox.views.body import read_for_display
from mailmargin.spam.inbox.views.highlights import with_hits, with_strong_words
from mailmargin.spam.verdicts.marking import mark
from tests.spam.inbox.serving import MAIL, text_of
from tests.spam.mail import html


def shown(raw):
    return read_for_display(read_message(bytes(raw)))


def test_an_open_message_has_the_commands_reason_and_highlights_its_words(serve, cli):
    raw = mark(next(raw for raw, label in MAIL if label == "spam"), Verdict(-1, 0, "ham", "")) + b"marker"
    content = serve(raw).content("marker")
    assert content["sentence"] in " ".join(cli("spam", "explain", stdin=raw).output.split())
    assert text_of(content["text"]) == read_message(raw).text.strip()
    assert any(kind == "spam" for _, kind in content["text"]) and content["delivered"] == "ham"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<div>\n     One\n     <b>t</b>wo\n   </div>\n   <p>  Three<br>  four</p>", "One two\n\nThree\nfour"),
        ("<table><tr><td>a</td><td>b</td></tr><tr><td>c</td></tr></table>", "a b\nc"),
        ('<img src="x" alt="Half  price"><img src="y">', "[Picture: Half price]"),
        ("<ul><li><p>a</p></li><li>b</li></ul>", "• a\n\n• b"),
        ("<pre>a\n   b</pre>", "a\n   b"),
        ("<title>t</title><style>s</style><script>j</script><!-- c -->x &amp; &lt;y&gt;", "x & <y>"),
    ],
)
def test_html_reads_as_it_would_look(source, text):
    assert shown(html(source)).text == text


def test_hidden_text_and_the_hosts_of_links_are_set_apart():
    body = shown(html('<p style="display: none">psst</p><a href="https://bank.example@evil.test/x">Your bank</a>'))
    assert (body.text, body.asides, body.hosts) == ("Your bank", [("Text that the sender hid", "psst")], ["evil.test"])


def test_every_attachment_is_listed_and_none_runs_on_from_the_text():
    message = EmailMessage()
    message.set_content("The letter.")
    message.add_attachment("The notes.", filename="notes.txt")
    message.add_attachment(b"GIF89a", maintype="image", subtype="gif")
    body = shown(message)
    assert (body.text, body.asides) == ("The letter.", [("Attached: notes.txt", "The notes.")])
    assert (body.files, body.has_pictures) == ([("Unnamed picture", "image/gif", 6)], True)


@pytest.mark.parametrize(
    "source",
    ["<div>" * 200_000, "<p>" + "".join(f"<b id={n}>" for n in range(5000)) + "<p>x" * 9000],
    ids=["deep", "reopened"],
)
def test_html_that_would_stall_a_parser_is_cut(source):
    body = shown(html("Start" + source))
    assert body.text.startswith("Start") and body.is_cut


@given(st.text(), st.lists(st.tuples(st.text(max_size=7), st.floats(-1, 1))))
def test_highlighting_never_changes_the_text(text, words):
    text += " ".join(word for word, _ in words)
    assert text_of(with_strong_words(text, [Contribution("text", *word) for word in words])) == text
    assert text_of(with_hits(text, terms_of(" ".join(word for word, _ in words)))) == text


@given(st.text("aAßsé’' \n", max_size=12), st.text("asSe'’ ", max_size=3))
def test_whatever_search_finds_is_highlighted(text, query):
    for term in terms_of(f'"{query}"'):
        assert (searchable(term) in searchable(text)) == any(kind for _, kind in with_hits(text, [term]))


def test_only_whole_words_are_highlighted():
    pieces = with_strong_words(
        "Offer offering 免费的", [Contribution("text", "offer", 1), Contribution("text", "免费", -1)]
    )
    assert [piece for piece in pieces if piece[1]] == [("Offer", "spam"), ("免费", "ham")]
