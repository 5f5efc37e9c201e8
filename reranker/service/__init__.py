"""The use cases, which join ranking to storage and the engine. The web layer and the commands call these."""
