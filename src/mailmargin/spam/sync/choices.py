"""The owner's word on which folder is which, for names that the rules do not know."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from mailmargin.spam.folders.roles import Role
from mailmargin.spam.sync.mailbox import Folder
from mailmargin.support.errors import InputError

_NAMES_SHOWN = 40  # Folders listed in an error message.


class Choices(NamedTuple):
    inbox: str | None = None  # Treated as an Inbox, as well as the real one.
    junk: str | None = None
    sent: str | None = None
    skip: Sequence[str] = ()  # These teach nothing, and nor do their subfolders.

    @property
    def names(self) -> list[str]:
        return [name for name in (self.inbox, self.junk, self.sent, *self.skip) if name]

    def laid_over(self, saved: "Choices") -> "Choices":
        """`saved`, with the choices that are made here in place of its own. An empty name clears one."""
        return saved._replace(**{option: value for option, value in self._asdict().items() if value or value == ""})


def with_choices(folders: Sequence[Folder], choices: Choices) -> list[Folder]:
    """`folders` with the chosen roles. A choice that names no folder does nothing."""
    chosen: dict[str, Role] = {}
    wishes: list[tuple[str | None, Role]] = [(choices.inbox, "inbox"), (choices.junk, "junk"), (choices.sent, "sent")]
    for name, role in wishes:
        if name and (folder := find_folder(folders, name)):
            if folder.name in chosen or (folder.role == "inbox" and role != "inbox"):
                raise InputError("Inbox, Junk and Sent must be three different folders. Check the folders' options.")
            chosen[folder.name] = role
    for name in choices.skip:
        if name and (parent := find_folder(folders, name)):
            chosen |= {folder.name: "aside" for folder in folders if _is_within(folder, parent)}
    return [folder._replace(role=chosen.get(folder.name, folder.role)) for folder in folders]


def require_folders(folders: Sequence[Folder], names: Sequence[str]) -> None:
    for name in names:
        if find_folder(folders, name) is None:
            known = ", ".join(repr(folder.name) for folder in folders[:_NAMES_SHOWN])
            raise InputError(f"There is no folder {name!r}. Choose from {known}.")


def find_folder(folders: Sequence[Folder], name: str) -> Folder | None:
    """The folder of that exact name, or else of that name in another letter case or below INBOX."""
    exact = [folder for folder in folders if folder.name == name]
    wanted = _comparable(name)
    alike = [folder for folder in folders if _comparable(folder.name) in (wanted, f"inbox{folder.delimiter}{wanted}")]
    return next(iter(exact + alike), None)


def _is_within(folder: Folder, parent: Folder) -> bool:
    # On some servers every folder lies below INBOX.
    has_subfolders = parent.delimiter is not None and parent.name.upper() != "INBOX"
    return folder == parent or (has_subfolders and folder.name.startswith(f"{parent.name}{parent.delimiter}"))


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
