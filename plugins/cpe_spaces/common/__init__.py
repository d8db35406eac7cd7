"""What several spaces share."""
