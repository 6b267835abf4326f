"""The SVM engine."""
