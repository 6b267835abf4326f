"""The second view of a message: a sentence model gives it a vector, and an RBF SVM gives the vector a margin."""
