"""Pion and Hamel's recipes."""
