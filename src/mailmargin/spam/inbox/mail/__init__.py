"""Where the page's messages come from: local mailboxes, which are only read, or an IMAP account."""
