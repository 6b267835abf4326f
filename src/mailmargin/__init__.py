"""Rank mail by SVM margin. A higher margin always means spam, or a likelier responder."""

__version__ = "0.2.0"
