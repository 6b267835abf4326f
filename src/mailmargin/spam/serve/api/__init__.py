"""The JSON API: its routes, its OpenAPI description and its token."""
