# A message has been taken out of Junk over IMAP: teach it as ham, unless it was only thrown away or filed as spam.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "imap4flags", "special-use", "variables"];

if environment :matches "imap.mailbox" "*" {
  set "folder" "${1}";
}

# Clients often make a folder of their own, without its special-use flag.
if anyof (
  specialuse_exists "${folder}" "\\Trash",
  specialuse_exists "${folder}" "\\Junk",
  string :matches "${folder}" [
    "Trash", "*.Trash", "*/Trash", "Trash.*", "Trash/*", "*Deleted Items", "*Deleted Messages",
    "Junk", "Junk.*", "Junk/*", "Junk E*", "*.Junk", "*/Junk", "Spam", "*.Spam", "*/Spam"
  ]
) {
  stop;
}

# From now on, a move of this message to Junk is the user's own.
removeflag "MailmarginMoved";

pipe :copy "mailmargin-learn" ["ham"];
