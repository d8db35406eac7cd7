"""The ways in which a run calls the user's code."""
