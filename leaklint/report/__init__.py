"""Findings and measurements, written out for people and for other programs."""
