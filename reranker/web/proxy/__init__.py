"""The proxy: every path outside /_rerank."""

from flask import Blueprint

from reranker.service.service import Service
from reranker.web.access import Gate


def proxy(service: Service, gate: Gate) -> Blueprint:
    return Blueprint("proxy", __name__)
