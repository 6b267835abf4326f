# A message has been put in Junk over IMAP: teach it as spam, unless the filter itself is the cause.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "imap4flags"];

# `mailmargin spam imap --move` sets this keyword on what it moves.
if hasflag "MailmarginMoved" {
  stop;
}

# Some clients move mail by uploading it again. So does a restore or a migration, of what the filter had filed.
if allof (environment :is "imap.cause" "APPEND", header :is "X-Spam-Flag" "YES") {
  stop;
}

pipe :copy "mailmargin-learn" ["spam"];
