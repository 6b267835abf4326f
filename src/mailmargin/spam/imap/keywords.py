"""The keywords in which we record our verdicts."""

# Never $Junk: mail programs and the next run would take that for the user's decision.
VERDICTS = {"ham": "MailmarginHam", "unsure": "MailmarginUnsure", "spam": "MailmarginSpam"}
