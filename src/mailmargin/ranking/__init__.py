"""Judging a ranking: ROC and operating points, lift and deciles, intervals, calibration."""
