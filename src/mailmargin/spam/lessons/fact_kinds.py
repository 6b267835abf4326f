"""The kinds of fact that the sender rules keep. The names are stored, so they never change."""

ACCEPTED, SENT, TRUSTED, PROPOSED = "senders", "sent", "trusted-servers", "proposed-servers"
KINDS = (ACCEPTED, SENT, TRUSTED)
