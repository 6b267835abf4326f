"""From excerpts and labels to weights and thresholds."""
