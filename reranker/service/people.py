"""What a person can do about their own data: see it, opt out, have it erased, and save task profiles."""

from collections.abc import Collection
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from reranker.errors import InvalidInput, NotFound
from reranker.events import Consent, Search, TaskProfile, Visit
from reranker.history import History
from reranker.search_id import named_search
from reranker.service.activity import standing_profiles
from reranker.service.erasure import catch_up
from reranker.service.erasure import forget as forget
from reranker.service.site import Site

MAX_PROFILES = 20


class PersonalData(msgspec.Struct, frozen=True):
    user: str
    opted_out: bool
    volunteer: bool
    profiles: list[TaskProfile]
    searches: list[Search]
    visits: list[Visit]


def personal_data(site: Site, user: str) -> PersonalData:
    """Everything that the journal holds of a person, newest first."""
    events = site.journal.of_user(user)
    ids = {named_search(event) for event in events if isinstance(event, Search | Visit)}
    history, consent = History.of([*events, *site.journal.of_searches({*filter(None, ids)})]), consent_of(site, user)
    searches = [search for search in reversed(history.searches) if search.user == user]
    visits = [visit for visit in reversed(history.visits) if visit.user == user]
    return PersonalData(user, consent.opted_out, consent.volunteer, profiles_of(site, user), searches, visits)


def consent_of(site: Site, user: str) -> Consent:
    return site.policy().consents.get(user) or Consent(user=user)


def set_consent(site: Site, user: str, opted_out: bool | None = None, volunteer: bool | None = None) -> Consent:
    """Change the choices that are given, and keep the other."""
    given = {"opted_out": opted_out, "volunteer": volunteer}
    changes = {name: value for name, value in given.items() if value is not None}
    consent = replace(consent_of(site, user), time=datetime.now(UTC), **changes)
    site.journal.append([consent])
    announce_choices(site)
    return consent


def profiles_of(site: Site, user: str) -> list[TaskProfile]:
    return standing_profiles(_profile_entries(site, user))


def profile_named(site: Site, user: str, name: str) -> TaskProfile:
    for profile in profiles_of(site, user):
        if profile.name == name:
            return profile
    raise NotFound(f"There is no profile named {name!r}.")


def save_profile(site: Site, profile: TaskProfile) -> TaskProfile:
    others = [other for other in profiles_of(site, profile.user) if other.name != profile.name]
    if len(others) >= MAX_PROFILES:
        raise InvalidInput(f"A person may have {MAX_PROFILES} profiles. Delete one first.")
    for field in profile.wanted.keys() - site.settings.metadata.keys():
        raise InvalidInput(
            f"`wanted` names {field!r}, but the metadata fields are {', '.join(site.settings.metadata)}."
        )
    demoted = [replace(other, default=False) for other in others if other.default and profile.default]
    entries = [replace(entry, time=datetime.now(UTC)) for entry in (*demoted, profile)]
    site.journal.append(entries)
    remember_profiles(site, [profile.user])
    return entries[-1]


def delete_profile(site: Site, user: str, name: str) -> None:
    profile_named(site, user, name)
    site.journal.append([TaskProfile(time=datetime.now(UTC), user=user, name=name, deleted=True)])
    remember_profiles(site, [user])


def announce_choices(site: Site) -> None:
    """Make workers act on choices that have just been put in the journal."""
    site.tell(lambda state: replace(state, choices=state.choices + 1))


def remember_profiles(site: Site, users: Collection[str]) -> None:
    policy = site.policy()
    site.remember(policy, [entry for user in users for entry in _profile_entries(site, user)])
    catch_up(site, policy, users)


def _profile_entries(site: Site, user: str) -> list[TaskProfile]:
    return [entry for entry in site.journal.of_user(user, TaskProfile) if isinstance(entry, TaskProfile)]
