"""What `spam sync` and `spam imap` say of a survey."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mailmargin.support.errors import MailmarginError
from mailmargin.support.text import count

if TYPE_CHECKING:
    from mailmargin.spam.sync.mailbox import Folder
    from mailmargin.spam.sync.survey import Findings

DRY_RUN_NOTE = "This was a dry run: nothing was changed or saved."

_HEADINGS = {
    "Inbox": ["inbox"],
    "Junk": ["junk"],
    "Ham": ["filed"],
    "Ham if read, and in no other folder": ["view"],
    "Sent": ["sent"],
    "Not learnt from": ["bin", "drafts", "aside"],
}
_WHEN_MISSING = {"Junk": "not found (see --junk)", "Sent": "not found (see --sent)"}


def describe_folders(folders: Sequence["Folder"], findings: "Findings", *, every: bool) -> list[str]:
    """Each folder is named when it is first read, so that a bin which was taken for ham is noticed."""
    every = every or findings.first_run
    lines = []
    for heading, roles in _HEADINGS.items():
        if names := [folder.name for folder in (folders if every else findings.new_folders) if folder.role in roles]:
            lines.append(f"{heading}: {', '.join(names)}.")
        elif every and heading in _WHEN_MISSING:
            lines.append(f"{heading}: {_WHEN_MISSING[heading]}.")
    return lines


def describe_findings(findings: "Findings", dry_run: bool, *, with_advice: bool = True) -> list[str]:
    from mailmargin.spam.verdicts.senders import trust_advice

    learnt, withdrew, noted = ("Learnt", "Withdrew", "Noted")
    if dry_run:
        learnt, withdrew, noted = ("Would learn", "Would withdraw", "Would note")
    lines = []
    if findings.learned:
        corrections = f", with {count(findings.corrected, 'correction')}" if findings.corrected else ""
        lines.append(
            f"{learnt} from {findings.learned['spam']:,} spam and {findings.learned['ham']:,} ham{corrections}."
        )
    if findings.withdrawn:
        lines.append(f"{withdrew} {count(findings.withdrawn, 'lesson')} that the folders no longer bear out.")
    for folder, messages in findings.emptied_into.items():
        lines.append(
            f"Most of Junk was moved to {folder}, so those {messages:,} messages were not learnt as ham. "
            "If it is a bin, name it with --skip. If they are wanted, move them to the Inbox."
        )
    if findings.sent:
        lines.append(f"{noted} {count(findings.sent, 'sent message')}, so that replies are ham.")
    if findings.passed_over:
        lines.append(f"Passed over {count(findings.passed_over, 'older message')}, to keep the download small.")
    if findings.proposed_server and with_advice:
        lines.append(trust_advice(findings.proposed_server))
    return lines


def refuse_if_incomplete(failed_folders: Sequence[str]) -> None:
    if failed_folders:
        names = ", ".join(dict.fromkeys(failed_folders))
        raise MailmarginError(f"Could not read {names}. The next run tries again, unless you name it with --skip.")
