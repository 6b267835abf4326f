"""What the papers compare the SVM with."""
