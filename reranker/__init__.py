"""Personalised reranking and expert finding in front of Elasticsearch or OpenSearch."""

__version__ = "0.1.0"
