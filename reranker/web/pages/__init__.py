"""The pages and the tracker."""

from flask import Blueprint

from reranker.service.service import Service
from reranker.web.access import Gate


DEMO = "RERANKER_DEMO"  # Set in the application's config to let a visitor pick a person.


def pages(service: Service, gate: Gate) -> Blueprint:
    return Blueprint("pages", __name__)
