"""Kernel values, fast: how rows are packed, and the loops that multiply them on a CPU or a GPU."""
