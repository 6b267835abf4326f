"""Learning from where mail lies, in a Maildir or an IMAP account."""
