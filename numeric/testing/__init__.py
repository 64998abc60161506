"""Goodness-of-fit tests and diagnostics."""
