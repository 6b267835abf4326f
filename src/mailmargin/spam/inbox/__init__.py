"""The inbox page: mail ranked and coloured by the filter, in a browser on the user's own machine.

`mail` finds the messages, `catalog` remembers them, `scoreboard` keeps their verdicts current, `review` does that
behind the page, and `changes` carries out what the user asks. `views`, `reading` and `record` say what to show,
`app` serves it behind `guard`, and `static/` draws it.
"""
