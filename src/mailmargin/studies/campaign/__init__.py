"""Pion and Hamel's experiments, on any table of customers."""
