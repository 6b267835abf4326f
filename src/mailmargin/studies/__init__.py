"""Each paper's experiments, on any corpus or table."""
