"""The kinds of fact that the sender rules keep. The names are stored, so they never change."""

ACCEPTED = "senders"
BLOCKED = "blocked-senders"
EXEMPT = "exempt-recipients"  # Only the main model has these.
SENT = "sent"  # Hashes of the Message-IDs of the user's own mail.
TRUSTED = "trusted-servers"
PROPOSED = "proposed-servers"

KINDS = (ACCEPTED, BLOCKED, EXEMPT, SENT, TRUSTED)  # Those that a verdict depends on.
