"""A study's course from round to round. Nothing here does I/O."""
