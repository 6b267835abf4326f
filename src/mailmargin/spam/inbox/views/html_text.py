"""An HTML part as plain text for a person to read. It is only parsed: nothing is loaded or run."""

import itertools
import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_TAGS = 10_000  # Of one message. Parsing takes time that grows as the square of the depth of nesting.

# While text is gathered, these stand for breaks that merge with their neighbours, and for a space that does not.
_LINE, _PARAGRAPH, _KEPT_SPACE = "\x01", "\x02", "\x03"
_BREAKS = {
    **dict.fromkeys(["div", "tr", "li", "dt", "dd", "center", "option", "section", "article", "address"], _LINE),
    **dict.fromkeys(["p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "blockquote", "pre", "hr"], _PARAGRAPH),
    **dict.fromkeys(["table", "header", "footer", "form", "figure"], _LINE),
    **dict.fromkeys(["td", "th", "button"], " "),
}
_NEVER_SHOWN = {"script", "style", "title", "template", "iframe", "-comment"}

_TAG = re.compile(r"<[a-zA-Z]")
# A parser must reopen every unclosed one of these in each new paragraph, so their number could grow as its square.
_FORMATTING = re.compile(r"(</?)(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])", re.IGNORECASE)
_NOT_DISPLAYED = re.compile(r"display\s*+:\s*+none", re.IGNORECASE)
_PADDING = re.compile("[\u00ad\u034f\u200b\ufeff]")
_BLANKS = re.compile(r"[\s\x00-\x1f]++")
_GAP = re.compile(f"[ \n{_LINE}{_PARAGRAPH}]++")


class ReadableHtml(NamedTuple):
    text: str
    hidden: str  # What its styles keep out of sight.
    links: list[str]
    pictures: int
    tags: int  # How many were read.
    is_cut: bool


def readable_html(html: str, most_tags: int = MAX_TAGS) -> ReadableHtml:
    tags = [tag.start() for tag in itertools.islice(_TAG.finditer(html), most_tags + 1)]
    is_cut = len(tags) > most_tags
    if is_cut:
        html = html[: tags.pop()]
    tree = LexborHTMLParser(_FORMATTING.sub(r"\1span", html))
    shown: list[str] = []
    hidden: list[str] = []
    # What is left to do, last first: a node or a closing break, where its text goes, and whether it keeps its spaces.
    stack: list[tuple[LexborNode | str, list[str], bool]] = [(tree.body or "", shown, False)]
    while stack:
        node, out, is_preformatted = stack.pop()
        if isinstance(node, str):
            out.append(node)
        elif node.is_text_node:
            out.append(_spaced(node.text_content or "", is_preformatted))
        elif node.is_element_node and node.tag not in _NEVER_SHOWN:
            if "hidden" in node.attributes or _NOT_DISPLAYED.search(node.attributes.get("style") or ""):
                out = hidden
                out.append(_LINE)
            gap = _BREAKS.get(node.tag or "", "")
            out += [gap, _own_text(node)]
            stack.append((gap, out, False))
            children = reversed(list(node.iter(include_text=True)))
            stack += [(child, out, is_preformatted or node.tag == "pre") for child in children]
    links = [link.attributes["href"] or "" for link in tree.css("a[href], area[href]")]
    return ReadableHtml(_joined(shown), _joined(hidden), links, len(tree.css("img")), len(tags), is_cut)


def _own_text(element: LexborNode) -> str:
    if element.tag == "img" and (description := _spaced(element.attributes.get("alt") or "", False).strip()):
        return f" [Picture: {description}] "
    return {"br": "\n", "li": f"•{_KEPT_SPACE}"}.get(element.tag or "", "")


def _spaced(text: str, is_preformatted: bool) -> str:
    if is_preformatted:
        lines = text.expandtabs(4).splitlines(keepends=True)
        return "".join(line.replace(" ", _KEPT_SPACE) for line in lines)
    return _BLANKS.sub(" ", _PADDING.sub("", text))


def _joined(pieces: list[str]) -> str:
    text = _GAP.sub(_one_gap, "".join(pieces))
    return re.sub(f"(?<=•{_KEPT_SPACE})\\s++", "", text).strip().replace(_KEPT_SPACE, " ")


def _one_gap(run: re.Match[str]) -> str:
    gap = run[0]
    if _PARAGRAPH in gap or gap.count("\n") > 1:
        return "\n\n"
    return "\n" if _LINE in gap or "\n" in gap else " "
