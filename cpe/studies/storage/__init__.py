"""Keeping a study, in memory or in a file."""
