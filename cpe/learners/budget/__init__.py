"""How `Design` estimates the means and spends a round, for each kind of feedback."""
