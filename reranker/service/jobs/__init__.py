"""Work that workers do in the background."""
