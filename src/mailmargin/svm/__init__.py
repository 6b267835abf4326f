"""The engine: solvers on plain arrays, scikit-learn estimators around them, and LIBSVM's files."""
