"""Trying the filter on labelled mail. It works on filters in memory, and changes nothing."""
