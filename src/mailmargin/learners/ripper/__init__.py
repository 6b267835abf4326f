"""Cohen's RIPPER for two classes: if-then rules that are grown, pruned and then revised."""
