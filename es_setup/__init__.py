"""What reranker puts in a cluster, as data files, and the installer for it."""

from es_setup.definitions import document_index, search_template
from es_setup.installer import Change, install, plan, remove
from es_setup.roles import role

__all__ = ["Change", "document_index", "install", "plan", "remove", "role", "search_template"]
