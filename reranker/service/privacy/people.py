"""What a person can do about their own data: see it, opt out, have it erased, and save task profiles."""

from collections.abc import Collection
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from reranker.core.errors import InvalidInput, NotFound
from reranker.core.events import Consent, Search, TaskProfile, Visit
from reranker.core.history import History
from reranker.core.search_id import named_search
from reranker.service.feedback.activity import standing_profiles
from reranker.service.privacy.erasure import catch_up
from reranker.service.privacy.erasure import forget as forget
from reranker.service.stores import Stores

MAX_PROFILES = 20


class PersonalData(msgspec.Struct, frozen=True):
    user: str
    opted_out: bool
    volunteer: bool
    profiles: list[TaskProfile]
    searches: list[Search]
    visits: list[Visit]


def personal_data(stores: Stores, user: str) -> PersonalData:
    """Everything that the journal holds of a person, newest first."""
    events = stores.journal.of_user(user)
    ids = {named_search(event) for event in events if isinstance(event, Search | Visit)}
    history, consent = (
        History.of([*events, *stores.journal.of_searches({*filter(None, ids)})]),
        consent_of(stores, user),
    )
    searches = [search for search in reversed(history.searches) if search.user == user]
    visits = [visit for visit in reversed(history.visits) if visit.user == user]
    return PersonalData(user, consent.opted_out, consent.volunteer, profiles_of(stores, user), searches, visits)


def consent_of(stores: Stores, user: str) -> Consent:
    return stores.shared.policy().consents.get(user) or Consent(user=user)


def set_consent(stores: Stores, user: str, opted_out: bool | None = None, volunteer: bool | None = None) -> Consent:
    """Change the choices that are given, and keep the other."""
    given = {"opted_out": opted_out, "volunteer": volunteer}
    changes = {name: value for name, value in given.items() if value is not None}
    consent = replace(consent_of(stores, user), time=datetime.now(UTC), **changes)
    stores.journal.append([consent])
    announce_choices(stores)
    return consent


def profiles_of(stores: Stores, user: str) -> list[TaskProfile]:
    return standing_profiles(_profile_entries(stores, user))


def profile_named(stores: Stores, user: str, name: str) -> TaskProfile:
    for profile in profiles_of(stores, user):
        if profile.name == name:
            return profile
    raise NotFound(f"There is no profile named {name!r}.")


def save_profile(stores: Stores, profile: TaskProfile) -> TaskProfile:
    others = [other for other in profiles_of(stores, profile.user) if other.name != profile.name]
    if len(others) >= MAX_PROFILES:
        raise InvalidInput(f"A person may have {MAX_PROFILES} profiles. Delete one first.")
    for field in profile.wanted.keys() - stores.settings.metadata.keys():
        raise InvalidInput(
            f"`wanted` names {field!r}, but the metadata fields are {', '.join(stores.settings.metadata)}."
        )
    demoted = [replace(other, default=False) for other in others if other.default and profile.default]
    entries = [replace(entry, time=datetime.now(UTC)) for entry in (*demoted, profile)]
    stores.journal.append(entries)
    remember_profiles(stores, [profile.user])
    return entries[-1]


def delete_profile(stores: Stores, user: str, name: str) -> None:
    profile_named(stores, user, name)
    stores.journal.append([TaskProfile(time=datetime.now(UTC), user=user, name=name, deleted=True)])
    remember_profiles(stores, [user])


def announce_choices(stores: Stores) -> None:
    """Make workers act on choices that have just been put in the journal."""
    stores.shared.broadcast(lambda state: replace(state, choices=state.choices + 1))


def remember_profiles(stores: Stores, users: Collection[str]) -> None:
    policy = stores.shared.policy()
    stores.shared.remember(policy, [entry for user in users for entry in _profile_entries(stores, user)])
    catch_up(stores, policy, users)


def _profile_entries(stores: Stores, user: str) -> list[TaskProfile]:
    return [entry for entry in stores.journal.of_user(user, TaskProfile) if isinstance(entry, TaskProfile)]
