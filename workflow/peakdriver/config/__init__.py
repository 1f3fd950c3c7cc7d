"""Typed settings: the one source of defaults, validation, JSON schemas and docs/config.md."""
