# At delivery, before the user's own script: add the verdict headers. file-spam.sieve acts on them afterwards.
require ["vnd.dovecot.filter"];

if not filter "mailmargin-mark" {
  # The daemon is down, so any verdict in the message is the sender's or another filter's.
  filter "mailmargin-add-header" ["X-Mailmargin-Status: No, score=0.0 required=5.0 verdict=unscored"];
} elsif allof (header :is "X-Spam-Flag" "YES", not exists "X-Mailmargin-Status") {
  # The user's script runs next, and its vacation reply must not go to a spammer's forged address.
  filter "mailmargin-add-header" ["X-Auto-Response-Suppress: All"];
}
