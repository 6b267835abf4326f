"""The inbox page: mail ranked and coloured by the filter, in a browser on the user's own machine.

| Modules | Job |
|---|---|
| `mail/` | Finds the messages, and reports those that arrive and go |
| `catalog`, `spool`, `search` | Remember each message under a row number, which names it until the page stops |
| `scoreboard`, `shifts` | Keep the verdicts current, and say which of them a change moved |
| `review` | Does that work behind the page, giving way to requests |
| `changes` | Carries out what the user asks, and takes it back |
| `orders`, `suggestions` | Sort the views, and hold each list still while it is worked through |
| `views/` | Say what to show |
| `api`, `app`, `guard` | Serve it |
| `static/` | Draws it |
"""
