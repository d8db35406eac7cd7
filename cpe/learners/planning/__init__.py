"""Rivals, allocation and the size of a round. All of it only steers: no guarantee rests on it."""
