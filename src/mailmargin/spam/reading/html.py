"""What a reader sees of an HTML part, and where its links lead. Nothing is ever fetched."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

MAX_HTML_BYTES = 16 << 20
MAX_TAGS = 200_000
_TAGS_AT_ONCE = 4000  # An HTML parser takes time that grows as the square of the depth of nesting.
_MAX_LINKS, _MAX_SELECTORS, _MAX_ANCESTORS = 30, 50, 40

_PIECE = re.compile(rb"(?:<?[^<]*+){%d}" % _TAGS_AT_ONCE)
_NEW_LINE = re.compile(rb"<(?=/?(?:p|br|div|t[drh]|li|h[1-6r]|table|blockquote)[\s/>])", re.IGNORECASE)
_NEVER_SHOWN = ["style", "script", "title"]

# These search text in lower case with no spaces. Each starts with one fixed byte, which makes a search far faster.
_LINK = re.compile(rb"""=(?:(?<=href=)|(?<=src=))["']?+(?:https?://)?+([^"'<>]{1,60})""")
_GONE = (
    rb"(?<=display:)none|(?<=visibility:)hidden|(?<=opacity:)0(?![.\d]*[1-9])|(?<=max-height:)0(?!\.)"
    rb"|(?:(?<=left:)|(?<=top:)|(?<=indent:))-\d{3}"
)
_TINY = rb"(?<=font-size:)(?:0(?!\.)|[012](?:\.\d*)?p[xt])"
_WHITE = rb"(?:#(?:f[a-f]){3}|#fff\b|white\b|transparent|rgb\(25\d,25\d,25\d\))"
_PALE = rb"(?<=color:)(?<!-color:)" + _WHITE
_HIDES, _SHRINKS, _PALES = (re.compile(rb":(?:%s)" % pattern) for pattern in (_GONE, _TINY, _PALE))
_MAY_HIDE = re.compile(rb":(?:%s|%s|%s)" % (_GONE, _TINY, _PALE))
_WHITE_FONT = re.compile(rb"""=(?<=color=)(?<!bgcolor=)["']?+""" + _WHITE)
_WHITE_VALUE = re.compile(_WHITE)
_BACKGROUND = re.compile(rb"background(?:-color|-image)?:([^;]*)")
_STYLE_RULE = re.compile(r"([^{}]*+)(?:\{([^{}]*+)\}|(\{)|\}|$)")
_SIMPLE_SELECTOR = re.compile(r"[a-z0-9]*+(?:[.#][a-z_][\w-]*+)?", re.IGNORECASE | re.ASCII)
_LOWER, _SPACES = bytes(range(256)).lower(), b" \t\r\n\f"


class Shown(NamedTuple):
    text: bytes
    links: list[bytes]


def read_html(html: bytes) -> Shown:
    """`html` and the results are UTF-8."""
    html = html[:MAX_HTML_BYTES]
    plain = html.translate(_LOWER, _SPACES)
    may_hide = bool(_MAY_HIDE.search(plain) or _WHITE_FONT.search(plain)) or b"hidden" in plain
    text = _text(html, may_hide)
    if may_hide and not text.strip():  # Styles can override each other, and mail is not sent to show nothing.
        text = _text(html, may_hide=False)
    return Shown(text, [link[1] for link in itertools.islice(_LINK.finditer(plain), _MAX_LINKS)])


def _text(html: bytes, may_hide: bool) -> bytes:
    texts = []
    for piece in _pieces(html):
        tree = LexborHTMLParser(_NEW_LINE.sub(b"\n<", piece))
        if may_hide:
            _remove_hidden(tree)
        tree.strip_tags(_NEVER_SHOWN, recursive=True)
        texts.append(tree.text())
    return "".join(texts).encode(errors="replace")


def _pieces(html: bytes) -> Iterator[bytes]:
    if len(html) <= _TAGS_AT_ONCE or html.count(b"<") <= _TAGS_AT_ONCE:
        yield html
    else:
        yield from (piece[0] for piece in itertools.islice(_PIECE.finditer(html), MAX_TAGS // _TAGS_AT_ONCE))


def _remove_hidden(tree: LexborHTMLParser) -> None:
    hidden = [node for node in tree.css("[hidden],[style],font[color]") if _is_hidden(node)]
    if selectors := list(itertools.islice(_hidden_selectors(tree), _MAX_SELECTORS)):
        with suppress(SelectolaxError):
            hidden += tree.css(",".join(selectors))
    for node in hidden:
        if node.tag not in ("html", "body"):
            node.decompose(recursive=False)


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    style = _plain(attributes.get("style"))
    if "color" in attributes:
        style += b";color:" + _plain(attributes["color"])
    if "hidden" in attributes:
        return True
    if not _MAY_HIDE.search(style):
        return False
    if _HIDES.search(style):
        return True
    # Size and colour are inherited, so what lies inside can set them back, as table layouts do.
    if _SHRINKS.search(style) and not _sets_inside(node, '[style*="font" i],[class],font[size]'):
        return True
    return bool(_PALES.search(style)) and _on_white(node) and not _sets_inside(node, '[style*="color" i],[color],a')


def _sets_inside(node: LexborNode, selector: str) -> bool:
    return any(child.css_first(selector) is not None for child in node.iter())


def _on_white(node: LexborNode | None) -> bool:
    for _ in range(_MAX_ANCESTORS):
        if node is None or not node.is_element_node:
            return True
        attributes = node.attributes
        styled = _BACKGROUND.search(_plain(attributes.get("style")))
        if background := styled[1] if styled else _plain(attributes.get("bgcolor") or attributes.get("background")):
            return bool(_WHITE_VALUE.match(background))
        node = node.parent
    return False


def _hidden_selectors(tree: LexborHTMLParser) -> Iterator[str]:
    """Those of the style sheets' rules that hide. Rules inside `@media` apply only to some screens."""
    for sheet in tree.tags("style"):
        depth = 0
        for rule in _STYLE_RULE.finditer(sheet.text().replace("<!--", "")):
            selectors, declarations, opening = rule.groups()
            if declarations is None:
                depth = depth + 1 if opening else max(depth - 1, 0)
            elif not depth and _HIDES.search(_plain(declarations)):
                yield from filter(_SIMPLE_SELECTOR.fullmatch, filter(None, map(str.strip, selectors.split(","))))


def _plain(value: str | None) -> bytes:
    return value.encode(errors="replace").translate(_LOWER, _SPACES) if value else b""
