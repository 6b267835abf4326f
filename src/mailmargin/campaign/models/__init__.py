"""The models that rank customers. They see only arrays, and each fitted one is only arrays."""
