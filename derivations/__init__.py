"""Exact mathematics: the language, the engine, the catalogue and the verifier."""
