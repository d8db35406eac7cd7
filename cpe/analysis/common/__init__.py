"""What the analyses share: their arguments, their deadlines and their reports."""
