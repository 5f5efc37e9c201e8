"""Taking feedback in, and giving it back out."""
