"""How good a ranking is, on a pack or on a site's own feedback."""
