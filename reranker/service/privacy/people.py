"""What a person can do about their own data: see it, opt out or volunteer, save task profiles, and be erased."""

from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import islice
from math import inf

import msgspec
from msgspec.structs import replace

from reranker.core.errors import Conflict, InvalidInput, NotFound
from reranker.core.events import Consent, Erasure, Search, TaskProfile, Visit, pseudonym, time_after
from reranker.core.garbage import no_garbage_collection
from reranker.core.history import History
from reranker.core.search_id import named_search
from reranker.service.feedback.activity import standing_profiles
from reranker.service.feedback.writer import Writer
from reranker.service.models import generations
from reranker.service.privacy.consents import folded
from reranker.service.privacy.erasure import destroy
from reranker.service.stores import Stores

MAX_PROFILES = 20
SAMPLED_EVENTS = 100_000  # Searched for names, beside the people whom the serving generation knows.


class PersonalData(msgspec.Struct, frozen=True):
    user: str
    opted_out: bool
    volunteer: bool
    profiles: list[TaskProfile]
    searches: list[Search]
    visits: list[Visit]


@no_garbage_collection()
def personal_data(stores: Stores, user: str) -> PersonalData:
    """Return everything that the journal holds of a person, newest first."""
    events = stores.journal.of_user(user)
    ids = {named_search(event) for event in events if isinstance(event, Search | Visit)}
    unnamed = [event for event in stores.journal.of_searches({*filter(None, ids)}) if event.user != user]
    history = History.of([*events, *unnamed])  # A visit may owe its user to its search.
    searches = [search for search in reversed(history.searches) if search.user == user]
    visits = [visit for visit in reversed(history.visits) if visit.user == user]
    consent = consent_of(stores, user)
    return PersonalData(user, consent.opted_out, consent.volunteer, profiles_of(stores, user), searches, visits)


def consent_of(stores: Stores, user: str) -> Consent:
    """Return the choices that are in force for a person."""
    policy = stores.shared.policy()
    return Consent(user=user, opted_out=policy.opted_out(user), volunteer=policy.volunteered(user))


def set_consent(stores: Stores, user: str, opted_out: bool | None = None, volunteer: bool | None = None) -> None:
    """Change the choices that are given, and keep the other."""
    writer, now = Writer(stores), datetime.now(UTC)
    last = writer.policy.consents.latest.get(user) or Consent(user=user)
    if opted_out is False and not last.opted_out and (other := writer.policy.consents.opted_out_as(user)):
        raise Conflict(f"The opt-out was made as {other!r}. It can be withdrawn only under that spelling.")
    given = {"opted_out": opted_out, "volunteer": volunteer}
    changes = {name: value for name, value in given.items() if value is not None}
    made_at = now if last.timestamp >= now.timestamp() else None
    writer.write([replace(last, time=time_after(last), made_at=made_at, **changes)])


def profiles_of(stores: Stores, user: str) -> list[TaskProfile]:
    entries = stores.journal.of_user(user, TaskProfile)
    return standing_profiles(entry for entry in entries if isinstance(entry, TaskProfile))


def profile_named(stores: Stores, user: str, name: str) -> TaskProfile:
    for profile in profiles_of(stores, user):
        if profile.name == name:
            return profile
    raise NotFound(f"There is no profile named {name!r}.")


def save_profile(stores: Stores, profile: TaskProfile) -> TaskProfile:
    """Save a profile. The one that it replaces is destroyed, as a deleted one is."""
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


def forget(stores: Stores, user: str) -> int:
    """Erase a person, and return how many events were destroyed. The erasure is stored first, to refuse late ones."""
    Writer(stores).write([Erasure(time=datetime.now(UTC), pseudonym=pseudonym(user))])
    return destroy(stores, {user: inf})


def similar_names(stores: Stores, user: str) -> list[str]:
    """Find the people whose names are spelt nearly like this one, as a hint to an operator who mistyped it."""
    names = {getattr(event, "user", None) for event in islice(stores.journal.events(), SAMPLED_EVENTS)}
    names |= {name for name in (user.lower(), user.upper(), user.title()) if stores.journal.of_user(name, limit=1)}
    if serving := stores.shared.read().generation:
        names |= generations.people_of(stores, serving) or set()
    others = sorted(name for name in names if name and name != user)
    close = get_close_matches(folded(user), set(map(folded, others)), cutoff=0.75)
    return [name for match in close for name in others if folded(name) == match]
