"""What the analyses share: reading their arguments, and showing their reports."""
