"""The searches for each arm's simplicity, G_i."""
