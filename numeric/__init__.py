"""Floating point: compiled formulas, simulation, estimation, tests, forecasts and studies."""
