"""The response model."""
