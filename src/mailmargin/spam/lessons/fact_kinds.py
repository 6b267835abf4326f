"""The kinds of fact that several parts of the filter read. The names are stored, so they never change."""

ACCEPTED = "senders"
BLOCKED = "blocked-senders"
EXEMPT = "exempt-recipients"  # Only the main model has these.
SENT = "sent"  # Hashes of the Message-IDs of the user's own mail.
TRUSTED = "trusted-servers"
PROPOSED = "proposed-servers"
# The main model's policy on pooling users' lessons.
QUORUM = "pooling"
TEACHERS = "pooling-teachers"
# How far each journal of folders has taught this very store. A copy that may lack some lessons must not have them.
JOURNAL_STAMPS = "journal-stamps"

KINDS = (ACCEPTED, BLOCKED, EXEMPT, SENT, TRUSTED)  # Those that a verdict depends on.
