"""The routes for a person's own data."""

import msgspec
from flask import Blueprint, Response, request

from reranker.core.errors import NotFound
from reranker.core.events import Name, TaskProfile
from reranker.core.validation import converted
from reranker.service.privacy import people
from reranker.service.stores import Stores
from reranker.web import schemas
from reranker.web.access import Caller, Gate, Right
from reranker.web.messages import body, reply


def users(stores: Stores, gate: Gate) -> Blueprint:
    routes = Blueprint("users", __name__, url_prefix="/_rerank/users/<path:user>")

    def admit(user: str, right: Right) -> Caller:
        caller = gate.admit(request.environ, right)
        caller.acting_as(user)
        if not caller.user:  # The search key acts for anyone, but only in searching and reporting.
            gate.admit(request.environ, Right.WRITE)
        # A name may hold slashes, so a slip in the path would otherwise pass for someone else, and erase them.
        if user.endswith(("/", "/consent", "/profiles")):
            raise NotFound(f"There is no route {request.method} {request.path}.")
        for name, value in (request.view_args or {}).items():
            converted(value, Name, f"`{name}`")
        return caller

    @routes.after_request
    def keep_private(response: Response) -> Response:
        response.cache_control.no_store = True
        return response

    @routes.get("")
    def see(user: str) -> Response:
        admit(user, Right.HISTORY)
        return reply(people.personal_data(stores, user))

    @routes.delete("")
    def erase(user: str) -> Response:
        caller, erased = admit(user, Right.HISTORY), people.forget(stores, user)
        hinted = not erased and Right.OPERATE in caller.rights
        return reply(schemas.Erased(erased, people.similar_names(stores, user) if hinted else []))

    @routes.get("/consent")
    def consent(user: str) -> Response:
        admit(user, Right.OWN)
        given = people.consent_of(stores, user)
        return reply(schemas.ConsentRequest(opted_out=given.opted_out, volunteer=given.volunteer))

    @routes.put("/consent")
    def choose(user: str) -> Response:
        admit(user, Right.OWN)
        asked = body(schemas.ConsentRequest)
        people.set_consent(stores, user, asked.opted_out, asked.volunteer)
        return consent(user)

    @routes.get("/profiles")
    def list_profiles(user: str) -> Response:
        admit(user, Right.OWN)
        return reply(schemas.Profiles(people.profiles_of(stores, user)))

    @routes.get("/profiles/<name>")
    def profile(user: str, name: str) -> Response:
        admit(user, Right.OWN)
        return reply(people.profile_named(stores, user, name))

    @routes.put("/profiles/<name>")
    def save_profile(user: str, name: str) -> Response:
        admit(user, Right.OWN)
        fields = msgspec.structs.asdict(body(schemas.ProfileRequest))
        return reply(people.save_profile(stores, TaskProfile(user=user, name=name, **fields)))

    @routes.delete("/profiles/<name>")
    def delete_profile(user: str, name: str) -> Response:
        admit(user, Right.OWN)
        people.delete_profile(stores, user, name)
        return reply(schemas.Deleted(name))

    return routes
