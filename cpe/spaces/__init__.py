"""Which decisions there are: the plugins' interface, and the checked queries built on it."""
