"""The proxy: searches that were meant for the cluster come back reranked, and all else is forwarded.

`plan` reads a search and `arrange` writes its hits, both without I/O. `searches` calls them, the cluster and the
ranker in turn.
"""
