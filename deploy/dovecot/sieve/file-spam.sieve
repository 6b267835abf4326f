# After the user's own script, and only if that has not filed the message itself: file spam in Junk.
require ["fileinto", "mailbox"];

# X-Mailmargin-Status is there with --own-headers, or when the daemon was down. X-Spam-Flag is not ours then.
if allof (header :is "X-Spam-Flag" "YES", not exists "X-Mailmargin-Status") {
  fileinto :create "Junk";
}
