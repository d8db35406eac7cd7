"""The evidence against all rivals at once, and what the oracle can prove from it."""
