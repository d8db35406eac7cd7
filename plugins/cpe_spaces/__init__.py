"""The built-in decision spaces."""
