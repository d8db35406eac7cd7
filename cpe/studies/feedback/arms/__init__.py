"""Pulls that each give a fresh value of one arm."""
