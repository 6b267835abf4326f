# A message has been put in Junk over IMAP, or its flags have changed there.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "imap4flags"];

if environment :is "imap.cause" "FLAG" {
  # Some mail programs' "not junk" button sets a flag and moves nothing. Both flags together mean neither.
  if not environment :contains "imap.changedflags" "junk" {
    stop;
  }
  if hasflag ["$NotJunk", "NotJunk", "$NonJunk", "NonJunk"] {
    if not hasflag ["$Junk", "Junk"] {
      pipe :copy "mailmargin-learn" ["ham"];
    }
  } elsif hasflag ["$Junk", "Junk"] {
    pipe :copy "mailmargin-learn" ["spam", "flagged", "Junk"];
  }
  stop;
}

# `mailmargin spam imap --move` sets this keyword on what it moves.
if hasflag "MailmarginMoved" {
  stop;
}

# Some mail programs move mail by uploading it again. So does a restore or a migration, of what a filter had filed.
# "flagged" teaches nothing, unless it takes back a rescue.
if allof (environment :is "imap.cause" "APPEND", header :is "X-Spam-Flag" "YES") {
  pipe :copy "mailmargin-learn" ["spam", "flagged", "Junk"];
  stop;
}

pipe :copy "mailmargin-learn" ["spam"];
