"""A message's body for a person: its text, the texts set apart from it, its files, and where its links lead."""

import re
from typing import NamedTuple

from mailmargin.spam.inbox.views.html_text import MAX_TAGS, readable_html
from mailmargin.spam.message import Message
from mailmargin.spam.reading.mime import Part
from mailmargin.spam.verdicts.reasons import link_host
from mailmargin.support.text import printable

SHOWN_CHARACTERS = 200_000  # Of all its texts together.
_MOST_LISTED = 100  # Files, and hosts of links.
_NAME_CHARACTERS = 200

_BLANK_LINES = re.compile(r"\n{3,}")


class Aside(NamedTuple):
    """A text that is not the letter itself."""

    title: str
    text: str


class File(NamedTuple):
    name: str
    kind: str
    bytes: int


class Body(NamedTuple):
    text: str
    asides: list[Aside]
    files: list[File]  # Those that are not shown as text.
    hosts: list[str]
    has_pictures: bool
    is_cut: bool


def read_for_display(message: Message) -> Body:
    structure = message.structure()
    texts: list[str] = []
    asides: list[Aside] = []
    links: list[str] = []
    has_pictures = any(part.kind.startswith("image/") for part in structure.parts)
    characters_left, tags_left, is_cut = SHOWN_CHARACTERS, MAX_TAGS, False
    for part in structure.shown:
        text, hidden = part.text().utf8.decode(errors="replace"), ""
        if part.is_html:
            html = readable_html(text, tags_left)
            text, hidden = html.text, html.hidden
            links += html.links
            tags_left -= html.tags
            has_pictures |= html.pictures > 0
            is_cut |= html.is_cut
        is_cut |= len(text) + len(hidden) > characters_left
        text = _plain(text[:characters_left])
        hidden = _plain(hidden[: max(characters_left - len(text), 0)])
        characters_left = max(characters_left - len(text) - len(hidden), 0)
        if part.is_attachment or part.name:
            asides.append(Aside(f"Attached: {_name(part)}", text))
        else:
            texts.append(text)
        if hidden:
            asides.append(Aside("Text that the sender hid", hidden))
    unshown = [part for part in structure.parts if not part.is_text][:_MOST_LISTED]
    files = [File(_name(part), printable(part.kind[:_NAME_CHARACTERS]), len(part.content())) for part in unshown]
    hosts = list(dict.fromkeys(filter(None, map(link_host, links))))[:_MOST_LISTED]
    return Body("\n\n".join(filter(None, texts)), asides, files, hosts, has_pictures, is_cut)


def _name(part: Part) -> str:
    unnamed = "Unnamed picture" if part.kind.startswith("image/") else "Unnamed file"
    return printable(part.name[:_NAME_CHARACTERS]) or unnamed


def _plain(text: str) -> str:
    """Without control characters, the overrides that reorder letters, or runs of empty lines."""
    lines = (printable(line.expandtabs(4)).rstrip() for line in text.splitlines())
    return _BLANK_LINES.sub("\n\n", "\n".join(lines)).strip("\n")
