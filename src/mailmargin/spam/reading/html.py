"""What a reader sees of an HTML part, and where its links lead. Nothing is ever fetched.

One compiled pass, with a bounded stack and no tree. Building a tree with Lexbor and searching it for hidden text took
longer than all the rest of a verdict, and time that grew as the square of the depth of nesting.
"""

import itertools
import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

import numpy as np

from mailmargin.spam.reading.find_byte import find_byte
from mailmargin.spam.reading.styles import (
    GONE,
    ON_COLOUR,
    WHITE,
    digest,
    digest_of,
    digests,
    is_visible,
    with_attribute,
    with_style,
)
from mailmargin.support.jit import compiled

MAX_DEPTH = 128  # Elements nested deeper look as their parents do.
_LINK_BYTES, _LINKS_BYTES = 70, 600
_MAX_HIDING_NAMES, _MAX_RULES = 100, 5000

_A, _P, _BODY, _STYLE = digests("a p body style")
_NEVER_SHOWN = digests("style script title")
_EMPTY = digests("br img meta hr input link area base col embed source wbr")
_BLOCKS = digests("p div td br tr table li th hr ul ol h1 h2 h3 h4 h5 h6 blockquote pre center option dd dt")
_ENDED_BY_THE_NEXT = digests("td tr li th option a dd dt")
_LINKS = digests("href src")
_LF, _SPACE, _BANG, _QUOTE, _APOSTROPHE, _MINUS, _SLASH, _OPEN, _EQUALS, _CLOSE, _QUERY = b"\n !\"'-/<=>?"

_NONE = np.zeros(0, np.int64)
_STYLE_RULE = re.compile(rb"([^{}]*+)(?:\{([^{}]*+)\}|(\{)|\})")
_NAME_SELECTOR = re.compile(rb"(?:\s|<!--)*+\w*+[.#]([\w-]++)\s*+")
_LONG_REFERENCE = re.compile(r"&#0*([0-9]{1,8})[0-9]*+")


class Shown(NamedTuple):
    text: bytes
    links: bytes  # With a space before each.


def read_html(html: bytes) -> Shown:
    """`html` and the results are UTF-8."""
    text, links, sheet, hid_text = _render(html, _NONE, True)
    if len(sheet) and (names := list(itertools.islice(_hiding_names(sheet.tobytes()), _MAX_HIDING_NAMES))):
        text, _, _, hid_text = _render(html, np.array(names, np.int64), True)
    shown = _unescaped(text.tobytes())
    if hid_text and not shown.strip():  # Styles can override each other, and mail is not sent to show nothing.
        shown = _unescaped(_render(html, _NONE, False)[0].tobytes())
    return Shown(shown, links.tobytes())


def _unescaped(text: bytes) -> bytes:
    if text.find(b"&") >= 0 and (text := text.replace(b"&nbsp;", b" ")).find(b"&") >= 0:
        # Python refuses to read a number of thousands of digits.
        return unescape(_LONG_REFERENCE.sub(lambda found: f"&#{found[1]}", text.decode(errors="replace"))).encode()
    return text


def _hiding_names(sheet: bytes) -> Iterator[int]:
    """The classes and ids that a style sheet hides. Rules inside `@media` apply only to some screens."""
    depth, css = 0, np.frombuffer(sheet + b"}", np.uint8)
    for rule in itertools.islice(_STYLE_RULE.finditer(sheet + b"}"), _MAX_RULES):
        if rule[2] is None:
            depth = depth + 1 if rule[3] else max(depth - 1, 0)
        elif not depth and with_style(0, css, *rule.span(2)) & GONE:
            selectors = map(_NAME_SELECTOR.fullmatch, rule[1].split(b","))
            yield from (digest_of(found[1], 0, min(len(found[1]), 200)) for found in selectors if found)


@compiled
def _render(
    source: bytes, hidden_names: np.ndarray, obey_styles: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """The text, still escaped; the links; the style sheets; and whether any text was hidden."""
    html = np.frombuffer(source, np.uint8)
    text, sheet, links = np.empty(len(html), np.uint8), np.empty(len(html), np.uint8), np.empty(_LINKS_BYTES, np.uint8)
    names, looks = np.zeros(MAX_DEPTH, np.int64), np.zeros(MAX_DEPTH, np.int64)  # Of the open elements.
    at = depth = text_length = sheet_length = links_length = 0
    hid_text = False
    while at < len(html):
        tag = _next_tag(html, at)
        if is_visible(looks[depth]) or not obey_styles:
            text_length = _append(html, at, tag, text, text_length)
        else:
            hid_text |= tag > at
        if tag == len(html):
            break
        closing = html[tag + 1] == _SLASH
        start = tag + 1 + closing
        if start == len(html) or not _is_letter(html[start]):
            at = _after_comment(html, tag)
            continue
        at = _word_end(html, start)
        name = digest(html, start, at)
        if name in _BLOCKS:
            text[text_length] = _LF
            text_length += 1
        if closing:
            at, depth = find_byte(html, _CLOSE, at) + 1, _depth_after_closing(names, depth, name)
            continue
        if (name == names[depth] and name in _ENDED_BY_THE_NEXT) or (names[depth] == _P and _ends_paragraph(name)):
            depth -= 1
        look = looks[depth] & ~WHITE if name == _A else looks[depth]
        at, look, links_length = _read_attributes(html, at, look, hidden_names, links, links_length)
        if name in _NEVER_SHOWN:
            start, at = at, _closing_tag(html, at, name)
            sheet_length = _append(html, start, at if name == _STYLE else start, sheet, sheet_length)
        elif name not in _EMPTY and depth < MAX_DEPTH - 1:
            depth += 1
            names[depth], looks[depth] = name, look & ON_COLOUR if name == _BODY else look
    return text[:text_length], links[:links_length], sheet[:sheet_length], hid_text


@compiled
def _read_attributes(
    html: np.ndarray, at: int, look: int, hidden_names: np.ndarray, links: np.ndarray, links_length: int
) -> tuple[int, int, int]:
    """Where the tag ends, the element's look, and the new length of `links`."""
    at = _skip_spaces(html, at)
    while at < len(html) and html[at] != _CLOSE:
        name_start, at = at, _word_end(html, at + 1)
        name = digest(html, name_start, at)
        start = end = at = _skip_spaces(html, at)
        if at < len(html) and html[at] == _EQUALS:
            start = end = _skip_spaces(html, at + 1)
            if start < len(html) and html[start] in (_QUOTE, _APOSTROPHE):
                start, end = start + 1, find_byte(html, html[start], start + 1)
                at = end + 1
            else:
                while end < len(html) and html[end] > _SPACE and html[end] != _CLOSE:
                    end += 1
                at = end
        if name not in _LINKS:
            look = with_attribute(look, name, html, start, end, hidden_names)
        elif links_length + _LINK_BYTES < len(links):
            links[links_length] = _SPACE
            links_length = _append(html, start, min(end, start + _LINK_BYTES), links, links_length + 1)
        at = _skip_spaces(html, at)
    return min(at + 1, len(html)), look, links_length


@compiled
def _next_tag(html: np.ndarray, at: int) -> int:
    """A `<` that starts no tag is text."""
    at = find_byte(html, _OPEN, at)
    while at < len(html) - 1:
        if _is_letter(html[at + 1]) or html[at + 1] in (_SLASH, _BANG, _QUERY):
            return at
        at = find_byte(html, _OPEN, at + 1)
    return len(html)


@compiled
def _after_comment(html: np.ndarray, tag: int) -> int:
    end = find_byte(html, _CLOSE, tag)
    if end > tag + 3 and html[tag + 1] == _BANG and html[tag + 2] == _MINUS and html[tag + 3] == _MINUS:
        while end < len(html) and not (html[end - 2] == _MINUS and html[end - 1] in (_MINUS, _BANG)):
            end = find_byte(html, _CLOSE, end + 1)
    return end + 1


@compiled
def _closing_tag(html: np.ndarray, at: int, name: int) -> int:
    at = find_byte(html, _OPEN, at)
    while at < len(html) - 1:
        if html[at + 1] == _SLASH and digest(html, at + 2, _word_end(html[: at + 10], at + 2)) == name:
            return at
        at = find_byte(html, _OPEN, at + 1)
    return len(html)


@compiled
def _depth_after_closing(names: np.ndarray, depth: int, name: int) -> int:
    for level in range(depth, 0, -1):
        if names[level] == name:
            return level - 1
    return depth


@compiled
def _ends_paragraph(name: int) -> bool:
    return name in _BLOCKS and name not in _EMPTY


@compiled
def _append(html: np.ndarray, start: int, end: int, out: np.ndarray, length: int) -> int:
    for k in range(end - start):
        out[np.uint64(length + k)] = html[np.uint64(start + k)]
    return length + end - start


@compiled
def _word_end(html: np.ndarray, at: int) -> int:
    while at < len(html) and html[at] > _SPACE and html[at] not in (_CLOSE, _SLASH, _EQUALS):
        at += 1
    return at


@compiled
def _skip_spaces(html: np.ndarray, at: int) -> int:
    while at < len(html) and html[at] <= _SPACE:
        at += 1
    return at


@compiled
def _is_letter(byte: int) -> bool:
    return 97 <= byte | 32 <= 122
