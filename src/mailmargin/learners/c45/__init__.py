"""Quinlan's C4.5, release 8, for two classes: gain-ratio trees with error-based pruning."""
