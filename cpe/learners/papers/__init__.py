"""Published algorithms, one a file, as their papers state them."""
