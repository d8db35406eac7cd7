"""Pulls of whole decisions, which give a value for each arm, or one total."""
