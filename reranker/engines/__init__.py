"""Where the documents are: the user's cluster, or an embedded index."""
