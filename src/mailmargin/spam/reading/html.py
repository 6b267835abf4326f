"""The text that a reader sees of an HTML part."""

import re

from selectolax.lexbor import LexborHTMLParser

_BLOCK = re.compile(rb"<(?=/?(?:p|br|div|t[dr]|li|h\d)\b)", re.IGNORECASE)


def visible_text(html: bytes) -> bytes:
    tree = LexborHTMLParser(_BLOCK.sub(b"\n<", html))
    tree.strip_tags(["style", "script", "title"])
    return tree.text().encode()
