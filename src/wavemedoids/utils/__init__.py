"""Validation, formatting, batching and atomic writes, shared by all layers."""
