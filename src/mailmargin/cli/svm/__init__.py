"""`mailmargin svm`."""
