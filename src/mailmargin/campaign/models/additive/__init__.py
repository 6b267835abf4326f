"""The default SVM: an additive kernel plus a low-rank RBF kernel."""
