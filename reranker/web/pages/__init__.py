"""The pages and the tracker."""

from flask import Blueprint

from reranker.service.service import Service
from reranker.web.access import Gate


def pages(service: Service, gate: Gate) -> Blueprint:
    return Blueprint("pages", __name__)
