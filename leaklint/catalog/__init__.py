"""Loads what `rules/` knows: the rules and the library tables."""
