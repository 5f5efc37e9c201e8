"""What a person can do about their own data: see it, opt out, have it erased, and save task profiles."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from reranker.errors import InvalidInput, NotFound
from reranker.events import Consent, Erasure, Search, TaskProfile, Visit, pseudonym
from reranker.history import History
from reranker.service.activity import activity_key, remember, standing_profiles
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
    named = site.journal.of_searches({event.id for event in events if isinstance(event, Search) and event.id})
    history, consent = History.of([*events, *named]), consent_of(site, user)
    searches = [search for search in reversed(history.searches) if search.user == user]
    visits = [visit for visit in reversed(history.visits) if visit.user == user]
    return PersonalData(user, consent.opted_out, consent.volunteer, profiles_of(site, user), searches, visits)


def consent_of(site: Site, user: str) -> Consent:
    return site.policy(site.state()).consents.get(user) or Consent(user=user)


def set_consent(site: Site, user: str, opted_out: bool | None = None, volunteer: bool | None = None) -> Consent:
    """Change the choices that are given, and keep the other."""
    given = {"opted_out": opted_out, "volunteer": volunteer}
    changes = {name: value for name, value in given.items() if value is not None}
    consent = replace(consent_of(site, user), time=datetime.now(UTC), **changes)
    site.journal.append([consent])
    apply_choices(site, [consent])
    return consent


def forget(site: Site, user: str) -> int:
    """Erase a person, with effect at once. The next training replaces the generations that knew of them.

    The erasure is stored first, so that nothing that arrives meanwhile can bring the history back.
    """
    erasure = Erasure(time=datetime.now(UTC), pseudonym=pseudonym(user))
    site.journal.append([erasure])
    site.change(lambda state: replace(state, choices=state.choices + 1))
    erased = site.journal.erase(user)
    apply_choices(site, [erasure])
    site.cache.delete([activity_key(user), activity_key(user, synthetic=True)])
    return erased


def profiles_of(site: Site, user: str) -> list[TaskProfile]:
    return standing_profiles(e for e in site.journal.of_user(user, TaskProfile) if isinstance(e, TaskProfile))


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
    _store_profiles(site, entries)
    return entries[-1]


def delete_profile(site: Site, user: str, name: str) -> None:
    profile_named(site, user, name)
    _store_profiles(site, [TaskProfile(time=datetime.now(UTC), user=user, name=name, deleted=True)])


def apply_choices(site: Site, stored: Sequence[Consent | Erasure | TaskProfile]) -> None:
    """Make workers act on choices that have just been put in the journal."""
    erasures = sum(isinstance(choice, Erasure) for choice in stored)
    site.change(lambda state: replace(state, choices=state.choices + 1, erasures=state.erasures + erasures))
    site.announce()
    for user in {choice.user for choice in stored if isinstance(choice, TaskProfile)}:
        remember(site, profiles_of(site, user))


def _store_profiles(site: Site, profiles: Sequence[TaskProfile]) -> None:
    site.journal.append(profiles)
    remember(site, profiles)
