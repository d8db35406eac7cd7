"""Pulls that each give an arm's value on one case of its list."""
