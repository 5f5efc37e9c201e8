"""Prepares a cluster for reranker: installs its templates, and gives the roles that its credentials need."""

from es_setup.installer import Change, install, plan, remove, search_template
from es_setup.roles import role

__all__ = ["Change", "install", "plan", "remove", "role", "search_template"]
