# At delivery, before the user's own script: mark the message, and file spam in Junk.
require ["vnd.dovecot.filter", "editheader", "fileinto", "mailbox"];

# If the daemon is down, spamc hands the message back as it is. A verdict that the sender wrote must not count then.
deleteheader "X-Spam-Flag";
deleteheader "X-Spam-Status";

filter "mailmargin-mark";

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
