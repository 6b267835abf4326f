"""From a table of past results to a fitted model, its held-out record and its file."""
