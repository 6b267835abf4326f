"""From one-against-one machines to a class: votes, probabilities and cross-validation."""
