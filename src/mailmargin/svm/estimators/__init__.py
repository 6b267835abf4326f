"""scikit-learn estimators. They check what a user passes, and leave the solving to the modules above them."""
