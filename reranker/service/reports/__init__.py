"""Online results: whether people who get our order fare better than people who get the engine's."""
