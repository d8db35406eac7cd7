"""Values and helpers that every layer uses."""
