"""Answering searches: reranking, paging, experts and related documents."""
