"""Exact algebra that knows nothing of models."""
