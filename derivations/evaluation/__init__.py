"""Formulas as straight-line programs, and their values in ball arithmetic."""
