# A message has been taken out of Junk over IMAP, or uploaded, which is how some mail programs move it. The daemon is
# told the folder's name, and knows the names of bins in many languages.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "imap4flags", "special-use", "variables"];

if environment :matches "imap.mailbox" "*" {
  set "folder" "${1}";
}

if anyof (
  string :is "${folder}" "Junk",
  specialuse_exists "${folder}" "\\Trash",
  specialuse_exists "${folder}" "\\Junk",
  specialuse_exists "${folder}" "\\Drafts",
  specialuse_exists "${folder}" "\\Sent"
) {
  stop;
}

if anyof (environment :is "imap.cause" "COPY", hasflag "MailmarginMoved") {
  # From now on, a move of this message to Junk is the user's own.
  removeflag "MailmarginMoved";
  pipe :copy "mailmargin-learn" ["ham", "moved", "${folder}"];
} elsif anyof (exists "X-Spam-Status", exists "X-Mailmargin-Status") {
  pipe :copy "mailmargin-learn" ["ham", "uploaded", "${folder}"];
}
