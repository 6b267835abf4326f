"""What a reader sees of an HTML part, and where its links lead. Nothing is ever fetched.

Only a browser can tell what shows. So text that seems hidden is not dropped, but set apart as doubtful.

This is one compiled pass, with a bounded stack and no tree: building a tree takes longer than all the rest of a
verdict, and time that grows as the square of the depth. `html` is uint8 (n,) throughout, and is never changed.
"""

import functools
import re
from html import unescape
from typing import NamedTuple

import numpy as np

from mailmargin.spam.reading.ascii import (
    APOSTROPHE,
    BANG,
    EQUALS,
    GREATER,
    LESS,
    LF,
    MINUS,
    QUESTION,
    QUOTE,
    SLASH,
    SPACE,
)
from mailmargin.spam.reading.find_byte import find_byte
from mailmargin.spam.reading.styles import (
    FOREIGN,
    GONE,
    HIDING_FLAGS,
    INT_0,
    ON_COLOUR,
    RULE_FLAGS,
    WHITE,
    all_named,
    digest,
    flags_by_rule,
    is_visible,
    named,
    read_rules,
    settled,
    with_attribute,
    with_style,
)
from mailmargin.support.jit import compiled

MAX_DEPTH = 128  # Open elements. Those nested deeper look as their parents do.
_LINK_BYTES = 70  # Of one link: its host and the start of its path.
_LINKS_BYTES = 600  # Of all links: as many as an excerpt holds.

_A = named("a")
_P = named("p")
_BODY = named("body")
_STYLE = named("style")
_PLAINTEXT = named("plaintext")
_LINKS = all_named("href src")
_EMPTY = all_named("br img meta hr input link area base col embed source wbr")
_BLOCKS = all_named("p div td br tr table li th hr ul ol h1 h2 h3 h4 h5 h6 blockquote pre center option dd dt")
_ENDED_BY_THE_NEXT = all_named("td tr li th option a dd dt")
_FOREIGN_ROOTS = all_named("svg math")
# Outside SVG and MathML, these hold raw text, in which no tag or comment starts.
_NEVER_SHOWN = all_named("style script title")
_SHOWN_RAW = all_named("textarea xmp plaintext")
# Some programs show what these hold, and others skip it as raw text. So nothing inside may swallow their end tags.
_FALLBACKS = all_named("iframe noembed noframes noscript")
_LONGEST_NEVER_SHOWN = len("script")
_LONGEST_RAW = len("plaintext")


def _byte_table(members: bytes) -> np.ndarray:
    return np.isin(np.arange(256), list(members))


_SPACES = b"\t\n\f\r "
_IS_SPACE = _byte_table(_SPACES)
_IS_LETTER = _byte_table(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")
_PARTS_ATTRIBUTES = _byte_table(_SPACES + b"/")
_IN_TAG_NAME = ~_byte_table(_SPACES + b"/>")
_IN_ATTRIBUTE_NAME = ~_byte_table(_SPACES + b"/>=")
_IN_BARE_VALUE = ~_byte_table(_SPACES + b">")

_NO_RULES = np.zeros((0, 3), np.int64)
# Of a number, only the first eight digits are captured: any more are out of range too, and Python refuses thousands.
_REFERENCE = re.compile(
    rb"&(?:(#)0*([0-9]{1,8})[0-9]*+;?|(#x)0*([0-9a-f]{1,8})[0-9a-f]*+;?|([a-z0-9]{2,32}+;?))", re.IGNORECASE
)


class Shown(NamedTuple):
    text: bytes
    doubtful: bytes  # The text that seems hidden.
    links: bytes  # With a space before each.


def read_html(html: bytes) -> Shown:
    """`html` and the results are UTF-8."""
    text, doubtful, links, sheet = _render(html, _NO_RULES)
    if len(sheet) and len(rules := read_rules(sheet)):
        hides = any(flags & HIDING_FLAGS for flags in rules[:, RULE_FLAGS].tolist())
        if hides or len(doubtful):  # Backgrounds alone matter only to text that seemed hidden.
            text, doubtful, _, _ = _render(html, rules)
    visible = _unescaped(text.tobytes())
    hidden = _unescaped(doubtful.tobytes()) if len(doubtful) else b""
    if hidden and not visible.strip():  # Mail is not sent to show nothing.
        return Shown(hidden, b"", links.tobytes())
    return Shown(visible, hidden, links.tobytes())


def _unescaped(text: bytes) -> bytes:
    if text.find(b"&") < 0:
        return text
    text = text.replace(b"&nbsp;", b" ")  # By far the commonest, and often the only one.
    return _REFERENCE.sub(lambda found: _character(found.groups(b"")), text)


@functools.lru_cache(4096)
def _character(reference: tuple[bytes, ...]) -> bytes:
    return unescape("&" + b"".join(reference).decode()).encode()


@compiled
def _render(source: bytes, rules: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The text and the doubtful text, both still escaped; the links; and the style sheets. Each is uint8 (length,).

    `rules` is int64 (rules, 3), as `read_rules` gives it.
    """
    html = np.frombuffer(source, np.uint8)
    text = np.empty(len(html), np.uint8)
    doubtful = np.empty(len(html), np.uint8)
    sheet = np.empty(len(html), np.uint8)
    links = np.empty(_LINKS_BYTES, np.uint8)
    text_length = doubtful_length = sheet_length = links_length = INT_0
    # The stack of open elements. Level 0 is the document.
    names = np.zeros(MAX_DEPTH, np.int64)
    looks = np.zeros(MAX_DEPTH, np.int64)
    depth = INT_0
    at = INT_0
    raw_end = INT_0  # Where the text of the latest of `_SHOWN_RAW` ends.
    fallback_end = INT_0  # Where the content of the latest of `_FALLBACKS` ends.
    while at < len(html):
        tag = _next_tag(html, max(at, raw_end))
        if not is_visible(looks[depth]):
            doubtful_length = _append(html, at, tag, doubtful, doubtful_length)
        elif tag > at:
            text_length = _append(html, at, tag, text, text_length)
            doubtful_length = _end_line(doubtful, doubtful_length)
        if tag == len(html):
            break
        scope = html[: fallback_end if tag < fallback_end else len(html)]  # How far this tag or comment may reach.
        is_closing = html[tag + 1] == SLASH
        start = tag + 2 if is_closing else tag + 1
        if start == len(html) or not _IS_LETTER[html[start]]:
            at = _after_comment(scope, tag)
            continue
        at = _skip(scope, start, _IN_TAG_NAME)
        name = digest(html, start, at)
        name_length = at - start
        if name in _BLOCKS:
            text[text_length] = LF
            text_length += 1
            doubtful_length = _end_line(doubtful, doubtful_length)
        if is_closing:
            at = find_byte(scope, GREATER, at) + 1
            depth = _depth_after_closing(names, depth, name)
            continue
        if _ends_open_element(name, names[depth]):
            depth -= 1
        look = looks[depth] | flags_by_rule(rules, name, 0)
        if name == _A:  # A link has a colour of its own.
            look &= ~WHITE
        at, look, links_length = _read_attributes(scope, at, name, look, rules, links, links_length)
        if name in _NEVER_SHOWN and _is_exact(html, start, name_length) and not look & FOREIGN:
            end = _closing_tag(scope, at, name)
            if name == _STYLE:
                sheet_length = _append(html, at, end, sheet, sheet_length)
            at = end
            continue
        if name in _SHOWN_RAW:
            raw_end = len(scope) if name == _PLAINTEXT else _closing_tag(scope, at, name)
        elif name in _FALLBACKS and at > fallback_end:
            fallback_end = _closing_tag(html, at, name)
        if name not in _EMPTY and depth < MAX_DEPTH - 1:
            depth += 1
            names[depth] = name
            looks[depth] = _look_of_content(name, look)
    return text[:text_length], doubtful[:doubtful_length], links[:links_length], sheet[:sheet_length]


@compiled
def _read_attributes(
    html: np.ndarray, at: int, tag: int, look: int, rules: np.ndarray, links: np.ndarray, links_length: int
) -> tuple[int, int, int]:
    """Read the attributes from `at`, and append their links to `links[:links_length]`, uint8 (_LINKS_BYTES,).

    Returns where the tag ends, the element's look, and the new length of `links`.
    """
    style_start = style_end = INT_0
    at = _skip(html, at, _PARTS_ATTRIBUTES)
    while at < len(html) and html[at] != GREATER:
        name_end = _skip(html, at + 1, _IN_ATTRIBUTE_NAME)
        name = digest(html, at, name_end)
        start, end, at = _attribute_value(html, name_end)
        if name == _STYLE:
            if style_end == 0:  # A browser ignores a repeated attribute.
                style_start = start
                style_end = end
        elif name not in _LINKS:
            look = with_attribute(look, tag, name, html, start, end, rules)
        elif links_length + _LINK_BYTES < len(links):
            links[links_length] = SPACE
            links_length = _append(html, start, min(end, start + _LINK_BYTES), links, links_length + 1)
        at = _skip(html, at, _PARTS_ATTRIBUTES)
    if style_end > 0:  # Last, since it overrides classes and other attributes.
        look = with_style(look, html, style_start, style_end)
    return min(at + 1, len(html)), settled(look), links_length


@compiled(inline="always")
def _attribute_value(html: np.ndarray, at: int) -> tuple[int, int, int]:
    """The start and end of the value after a name that ends at `at`, and where the next attribute may start."""
    at = _skip(html, at, _IS_SPACE)
    if at == len(html) or html[at] != EQUALS:
        return at, at, at
    start = _skip(html, at + 1, _IS_SPACE)
    if start < len(html) and (html[start] == QUOTE or html[start] == APOSTROPHE):
        end = find_byte(html, html[start], start + 1)
        return start + 1, end, end + 1
    end = _skip(html, start, _IN_BARE_VALUE)
    return start, end, end


@compiled(inline="always")
def _look_of_content(name: int, look: int) -> int:
    if name == _BODY:  # Mail programs put the body's content in a page of their own.
        return look & ON_COLOUR
    if name in _FOREIGN_ROOTS:
        return look | FOREIGN
    return look | GONE if name in _NEVER_SHOWN else look


@compiled(inline="always")
def _is_exact(html: np.ndarray, start: int, length: int) -> bool:
    """Whether the digest of a name stands for it alone, so that no other tag can pass for one whose text is dropped."""
    return length <= _LONGEST_NEVER_SHOWN and _skip(html, start, _IS_LETTER) == start + length


@compiled
def _next_tag(html: np.ndarray, at: int) -> int:
    """Where the next tag or comment starts, or else the end. A `<` that starts neither is text."""
    at = find_byte(html, LESS, at)
    while at < len(html) - 1:
        if _IS_LETTER[html[at + 1]] or html[at + 1] in (SLASH, BANG, QUESTION):
            return at
        at = find_byte(html, LESS, at + 1)
    return len(html)


@compiled
def _after_comment(html: np.ndarray, tag: int) -> int:
    """Where the comment, doctype or other markup that starts at `tag` ends."""
    end = find_byte(html, GREATER, tag)
    if end > tag + 3 and html[tag + 1] == BANG and html[tag + 2] == MINUS and html[tag + 3] == MINUS:
        while end < len(html) and not (html[end - 2] == MINUS and html[end - 1] in (MINUS, BANG)):
            end = find_byte(html, GREATER, end + 1)
    return end + 1


@compiled
def _closing_tag(html: np.ndarray, at: int, name: int) -> int:
    """Where the raw text that starts at `at` is closed by `</name`, or else the end."""
    at = find_byte(html, LESS, at)
    while at < len(html) - 1:
        if html[at + 1] == SLASH:
            start = at + 2
            if digest(html, start, _skip(html[: start + _LONGEST_RAW], start, _IN_TAG_NAME)) == name:
                return at
        at = find_byte(html, LESS, at + 1)
    return len(html)


@compiled(inline="always")
def _depth_after_closing(names: np.ndarray, depth: int, name: int) -> int:
    """The depth once the innermost `name` in the stack `names`, int64 (MAX_DEPTH,), is closed."""
    for level in range(depth, 0, -1):
        if names[level] == name:
            return level - 1
    return depth


@compiled(inline="always")
def _ends_open_element(name: int, open_name: int) -> bool:
    """Whether a start tag ends the innermost element, whose own end tag may be left out."""
    if open_name == _P:
        return name in _BLOCKS and name not in _EMPTY
    return name == open_name and name in _ENDED_BY_THE_NEXT


@compiled
def _append(html: np.ndarray, start: int, end: int, out: np.ndarray, length: int) -> int:
    """Append `html[start:end]` to `out[:length]`, uint8 (n,). Returns the new length."""
    for offset in range(end - start):
        out[np.uint64(length + offset)] = html[np.uint64(start + offset)]
    return length + end - start


@compiled(inline="always")
def _end_line(out: np.ndarray, length: int) -> int:
    """Append a line break to `out[:length]`, uint8 (n,), if its last line is open. Returns the new length."""
    if length == 0 or out[length - 1] == LF:
        return length
    out[length] = LF
    return length + 1


@compiled
def _skip(html: np.ndarray, at: int, skipped: np.ndarray) -> int:
    """The first place from `at` whose byte is not in `skipped`, bool (256,)."""
    while at < len(html) and skipped[html[np.uint64(at)]]:
        at += 1
    return at
