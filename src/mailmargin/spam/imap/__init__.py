"""Filtering an IMAP account from outside: learn from its folders, and mark or move its new mail."""
