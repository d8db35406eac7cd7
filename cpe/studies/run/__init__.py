"""Handing out requests, and calling the user's code for them."""
