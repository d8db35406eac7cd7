"""The searches for exchange sets and the width."""
