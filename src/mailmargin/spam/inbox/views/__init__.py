"""What the page shows, as data for its scripts to draw."""
