"""The user's project: its settings, its files, and what is remembered between runs."""
