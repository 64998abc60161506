"""Estimators and their results."""
