"""An account's folders, and the role of each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mailmargin.spam.folders.roles import NAMES, SPECIAL_USES, folded, role_of
from mailmargin.spam.sync.choices import Choices, find_folder, with_choices
from mailmargin.spam.sync.mailbox import Folder

INBOX = "INBOX"

_UNSELECTABLE = {"\\noselect", "\\nonexistent"}


class Folders(NamedTuple):
    inbox: str
    junk: str | None  # Where spam is moved to. Other folders may have that role too.
    all: Sequence[Folder]


def find_folders(
    listing: Iterable[tuple[tuple[bytes, ...], bytes | None, str]], choices: Choices, foreign: Sequence[str] = ()
) -> Folders:
    """From the server's LIST. `foreign` are the prefixes of shared folders and other people's, which are left out."""
    folders: list[Folder] = []
    pointed_out: list[Folder] = []
    for raw_attributes, raw_delimiter, name in listing:
        attributes = {attribute.decode("latin-1").lower() for attribute in raw_attributes}
        delimiter = raw_delimiter.decode("latin-1") if raw_delimiter else None
        if attributes & _UNSELECTABLE or name.startswith(tuple(foreign)) or name.upper() == INBOX:
            continue
        folders.append(Folder(name, role_of(name, delimiter, sorted(attributes)), delimiter))
        if attributes & SPECIAL_USES.keys():
            pointed_out.append(folders[-1])
    folders = [Folder(INBOX, "inbox"), *(_with_parents_role(folder, pointed_out) for folder in folders)]
    junk = _junk_folder(folders, pointed_out, choices)
    target = junk.name if junk else None
    return Folders(INBOX, target, with_choices(folders, choices._replace(junk=target)))


def _with_parents_role(folder: Folder, pointed_out: Sequence[Folder]) -> Folder:
    """A server points out its bin, whatever its name, but not the deleted folders within it."""
    for parent in pointed_out:
        if folder.role == "filed" and folder.name.startswith(f"{parent.name}{parent.delimiter}"):
            return folder._replace(role="aside" if parent.role == "junk" else parent.role)
    return folder


def _junk_folder(folders: Sequence[Folder], pointed_out: Sequence[Folder], choices: Choices) -> Folder | None:
    """The one that the user named, else the one that the server points out, else the likeliest name."""
    likeliness = {folded(name): -place for place, name in enumerate(NAMES["junk"])}

    def last_level(folder: Folder) -> str:
        return folded(folder.name.rpartition(folder.delimiter or "\0")[2])

    named = [folder for folder in folders if folder.role == "junk" and last_level(folder) in likeliness]
    candidates = [
        find_folder(folders, choices.junk) if choices.junk else None,
        *(folder for folder in pointed_out if folder.role == "junk"),
        max(named, key=lambda folder: likeliness[last_level(folder)], default=None),
        find_folder(folders, "Bulk"),  # Yahoo's name. Beside a real Junk folder, it may hold wanted newsletters.
    ]
    return next(filter(None, candidates), None)
