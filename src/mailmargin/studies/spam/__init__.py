"""The experiments of Drucker, Wu and Vapnik (1999), on any labelled corpus."""
