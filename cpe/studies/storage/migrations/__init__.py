"""Bringing a file of an earlier format to the newest, one version at a time."""
