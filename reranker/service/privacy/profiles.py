"""The task profiles that a person saves. What is replaced or deleted is destroyed."""

from msgspec.structs import replace

from reranker.core.errors import InvalidInput, NotFound
from reranker.core.events import TaskProfile, time_after
from reranker.service.feedback.activity import standing_profiles
from reranker.service.feedback.writer import Writer
from reranker.service.stores import Stores

MAX_PROFILES = 20


def profiles_of(stores: Stores, user: str) -> list[TaskProfile]:
    entries = stores.journal.of_user(user, TaskProfile)
    return standing_profiles(entry for entry in entries if isinstance(entry, TaskProfile))


def profile_named(stores: Stores, user: str, name: str) -> TaskProfile:
    for profile in profiles_of(stores, user):
        if profile.name == name:
            return profile
    raise NotFound(f"There is no profile named {name!r}.")


def save_profile(stores: Stores, profile: TaskProfile) -> TaskProfile:
    saved, fields = profiles_of(stores, profile.user), stores.settings.metadata
    others = [other for other in saved if other.name != profile.name]
    if len(others) >= MAX_PROFILES:
        raise InvalidInput(f"A person may have {MAX_PROFILES} profiles. Delete one first.")
    for field in profile.wanted.keys() - fields.keys():
        raise InvalidInput(f"`wanted` names {field!r}, but the metadata fields are {', '.join(fields)}.")
    demoted = [replace(other, default=False) for other in others if other.default and profile.default]
    entries = [replace(entry, time=time_after(*saved)) for entry in (*demoted, profile)]
    Writer(stores).write(entries)
    return entries[-1]


def delete_profile(stores: Stores, user: str, name: str) -> None:
    time = time_after(profile_named(stores, user, name))
    Writer(stores).write([TaskProfile(time=time, user=user, name=name, deleted=True)])
