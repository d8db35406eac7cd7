"""Earlier measurements, and the one way by which they enter a study."""
