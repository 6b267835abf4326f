"""What has changed in each folder since the journal last saw it, found without reading any mail."""

import dataclasses
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from mailmargin.spam.folders import rules
from mailmargin.spam.sync.evidence import deserves_another_look
from mailmargin.spam.sync.journal import Copy, Journal, KnownFolder
from mailmargin.spam.sync.mailbox import Folder, Listing, Mailbox, Name


@dataclasses.dataclass(eq=False)
class Change:
    folder: Folder
    listing: Listing
    is_first: bool  # No run has been through this folder yet.
    wanted: set[Name]  # Still to be read: new mail, and known mail whose flags say something new.
    known: dict[Name, Copy]  # Those of them that the journal knows.

    def finish(self, journal: Journal) -> None:
        """Only a folder with nothing left unread may be taken as unchanged next time."""
        bookmark = self.listing.bookmark
        if self.wanted:
            bookmark = bookmark._replace(signature=None)
        journal.drop_renumbered(self.folder.name)
        journal.keep_folder(self.folder, bookmark, surveyed=True)


class Misread(NamedTuple):
    """The identities of the lessons that came from a folder whose role has been put right since."""

    inferred: list[bytes]
    rescued: list[bytes]  # Moved there from Junk, which is no rescue if the folder is a bin.


def list_changes(
    mailbox: Mailbox, journal: Journal, skipping_on_failure: Callable[[str], AbstractContextManager[None]]
) -> tuple[list[Change], Misread]:
    """The folders that have changed. Copies that have left their folders are dropped from the journal."""
    misread = _forget_other_folders(mailbox, journal)
    known = journal.folders()
    views = [folder for folder in mailbox.folders if folder.role == "view"]
    # Bins and drafts are only listed so that a view's repeats of their mail are not taken for ham.
    real = [folder for folder in mailbox.folders if folder.role in (*rules.TEACHING, "sent") or views]
    changes: list[Change] = []
    for folder in [folder for folder in real if folder not in views] + views:
        before = known.get(folder.name)
        bookmark = before.bookmark if before else None
        if bookmark and changes and folder in views:  # Mail that has left another folder may now lie only here.
            bookmark = bookmark._replace(signature=None)
        with skipping_on_failure(folder.name):
            if listing := mailbox.listing(folder, bookmark):
                changes.append(_compare(folder, listing, before, journal))
    return changes, misread


def _forget_other_folders(mailbox: Mailbox, journal: Journal) -> Misread:
    roles = {folder.name: folder.role for folder in mailbox.folders}
    misread = Misread([], [])
    for name, before in journal.folders().items():
        role = roles.get(name)
        if role == before.role:
            continue
        if role is not None and not {role, before.role} <= rules.KEEPING:
            for history in journal.take_history_of(name):
                is_from_junk = history.role == "junk" or (history.rescued and history.taught_in == name)
                is_rescue = before.role == "filed" and is_from_junk
                if history.identity is not None:
                    (misread.rescued if is_rescue else misread.inferred).append(history.identity)
        journal.drop_folder(name)
    return misread


def _compare(folder: Folder, listing: Listing, before: KnownFolder | None, journal: Journal) -> Change:
    if before is not None and before.bookmark.validity != listing.bookmark.validity:
        journal.renumber(folder.name)
    is_first = before is None or not before.surveyed
    journal.keep_folder(folder, listing.bookmark._replace(signature=None), surveyed=not is_first)
    present = listing.flags
    copies = journal.copies_in(folder.name)
    journal.drop(copy for copy in copies if copy.name not in present and not copy.is_renumbered)
    new = present.keys() - (copy.name for copy in copies)
    again = {}
    if folder.role in rules.TEACHING:
        staying = (copy for copy in copies if copy.name in present)
        again = {copy.name: copy for copy in staying if deserves_another_look(copy, present[copy.name])}
    return Change(folder, listing, is_first, new | again.keys(), again)
