"""What each file format holds, before any of it is taken for an arm or a value."""
