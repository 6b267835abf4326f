"""From a message's bytes to what a person would see of it."""
