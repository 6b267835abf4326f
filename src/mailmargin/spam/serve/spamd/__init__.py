"""A stand-in for SpamAssassin's daemon: its protocol, what each verb does, and the connections."""
