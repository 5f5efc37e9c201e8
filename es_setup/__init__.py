"""What reranker puts in a cluster, as data files, and the installer for it."""

from es_setup.installer import Change, install, plan, remove, search_template
from es_setup.roles import role
from reranker.engines.document_index import document_index

__all__ = ["Change", "document_index", "install", "plan", "remove", "role", "search_template"]
