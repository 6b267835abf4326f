"""LIBSVM's workflow: its data, range and model files, and what its four tools do with them."""
