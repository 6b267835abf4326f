"""Finding an account's Inbox, Junk and Sent."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from mailmargin.spam.imap.account import Account
from mailmargin.support.errors import InputError

# For servers that do not point them out, the usual names, likeliest first.
_JUNK_NAMES = (
    "junk|spam|junk e-mail|junk email|junk mail|bulk mail|bulk|courrier indésirable|indésirables|junk-e-mail|"
    "spamverdacht|correo no deseado|posta indesiderata|lixo eletrônico|ongewenste e-mail|skräppost|спам"
)
_SENT_NAMES = (
    "sent|sent items|sent messages|sent mail|éléments envoyés|envoyés|gesendet|gesendete elemente|gesendete objekte|"
    "enviados|elementos enviados|posta inviata|itens enviados|verzonden items|skickat|отправленные"
)


class Folders(NamedTuple):
    inbox: str
    junk: str | None
    sent: str | None


class _Listed(NamedTuple):
    name: str
    attributes: set[bytes]
    short_name: str


def find_folders(listing: Iterable[tuple[tuple[bytes, ...], bytes | None, str]], account: Account) -> Folders:
    """From the server's LIST: the folders that the user named, else those it points out, else the usual names."""
    folders = []
    for attributes, delimiter, name in listing:
        short_name = _folded(name).removeprefix(f"inbox{delimiter.decode()}") if delimiter else _folded(name)
        folder = _Listed(name, {attribute.lower() for attribute in attributes}, short_name)
        if folder.attributes.isdisjoint({b"\\noselect", b"\\nonexistent"}):
            folders.append(folder)
    found = Folders(
        _named(folders, account.inbox) if account.inbox else "INBOX",
        _named(folders, account.junk) if account.junk else _usual(folders, b"\\junk", _JUNK_NAMES),
        _named(folders, account.sent) if account.sent else _usual(folders, b"\\sent", _SENT_NAMES),
    )
    names = [_folded(name) for name in found if name]
    if len(set(names)) < len(names):
        raise InputError("Inbox, Junk and Sent must be three different folders. Check --inbox, --junk and --sent.")
    return found


def _named(folders: list[_Listed], wanted: str) -> str:
    matches = [folder.name for folder in folders if _folded(wanted) in (_folded(folder.name), folder.short_name)]
    if not matches:
        names = ", ".join(repr(folder.name) for folder in folders[:40])
        raise InputError(f"The account has no folder {wanted!r}. Choose from {names}.")
    return wanted if wanted in matches else matches[0]


def _usual(folders: list[_Listed], attribute: bytes, names: str) -> str | None:
    pointed_out = [folder.name for folder in folders if attribute in folder.attributes]
    by_name = [folder.name for name in names.split("|") for folder in folders if folder.short_name == name]
    return next(iter(pointed_out + by_name), None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
