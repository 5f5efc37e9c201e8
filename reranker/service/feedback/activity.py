"""Each person's latest visits and saved profiles, kept in the cache so that they act without training.

A value begins with the time of its person's last erasure, as its writer knew it. So whatever was written before an
erasure can be told apart and dropped, even in a cache that was down at the time or has gone back to a snapshot.
"""

import struct
import time
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from math import inf
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from reranker.core.batches import batched
from reranker.core.events import TaskProfile, Visit, pseudonym
from reranker.core.history import chronological, merge_visits
from reranker.core.settings import Settings
from reranker.ranking.recent import KEPT_VISITS, Activity
from reranker.service.privacy.policy import Policy
from reranker.storage.cache import Cache

KEPT_SECONDS = 30 * 86_400
STAMP = struct.Struct("<d")

_decode = msgspec.msgpack.Decoder(Activity).decode


def activity_key(user: str, synthetic: bool = False) -> str:
    """A load test may borrow a real person's id, and must not change what that person sees."""
    return _key(pseudonym(user), synthetic)


def decode_activity(stored: bytes) -> Activity:
    return _decode(zlib.decompress(stored[STAMP.size :]))


def remember(cache: Cache, policy: Policy, events: Iterable[Visit | TaskProfile]) -> None:
    """Add joined visits, and profiles. Adding one again changes nothing."""
    people = defaultdict(list)
    for event in events:
        if event.user:
            people[event.user, isinstance(event, Visit) and event.synthetic].append(event)
    for (user, synthetic), added in people.items():
        key, erased = activity_key(user, synthetic), policy.erased(user)
        while True:
            (stored,), _ = cache.read([key])
            known = decode_activity(stored) if stored and _stamp(stored) >= erased else Activity()
            activity = _with(known, added, policy.settings)
            updated = STAMP.pack(erased) + zlib.compress(msgspec.msgpack.encode(activity), 1)
            seconds = None if activity.profiles else min(KEPT_SECONDS, _half_retention(policy.settings))
            if updated == stored or cache.swap(key, stored, updated, seconds):
                break


def drop_erased(cache: Cache, policy: Policy) -> None:
    erased = {_key(person, synthetic): at for person, at in policy.erasures.items() for synthetic in (False, True)}
    for keys in batched(erased, 200):
        values = zip(keys, cache.read(keys)[0], strict=True)
        if outdated := [key for key, stored in values if stored and _stamp(stored) < erased[key]]:
            cache.delete(outdated)


def latest_profiles(profiles: Iterable[TaskProfile]) -> list[TaskProfile]:
    """Keep the latest entry for each name, which may be its deletion."""
    return list({profile.name: profile for profile in sorted(profiles, key=attrgetter("timestamp"))}.values())


def standing_profiles(profiles: Iterable[TaskProfile]) -> list[TaskProfile]:
    """Return the profiles that exist, newest first. Only the newest default is one."""
    standing = sorted(
        (p for p in latest_profiles(profiles) if not p.deleted), key=attrgetter("timestamp"), reverse=True
    )
    default = next((profile for profile in standing if profile.default), None)
    return [replace(profile, default=profile is default) for profile in standing]


def _with(activity: Activity, events: list[Visit | TaskProfile], settings: Settings) -> Activity:
    merged = {visit.id: visit for visit in activity.visits}
    for report in (event for event in events if isinstance(event, Visit)):
        known = merged.get(report.id, report)
        # A visit is taken to be in the default collection until a report, or its search, says which it is in.
        collection = report.collection or known.collection or settings.index
        visit = report if known is report else merge_visits(known, report)
        merged[visit.id] = replace(
            visit, collection=collection, user=None, groups=[], client=None, search=None, task=None
        )
    visits = sorted(merged.values(), key=chronological)[-KEPT_VISITS:]
    del visits[: bisect_right(visits, time.time() - _half_retention(settings), key=attrgetter("timestamp"))]
    profiles = [event for event in events if isinstance(event, TaskProfile)]
    return Activity(visits, standing_profiles(activity.profiles + profiles))


def _half_retention(settings: Settings) -> float:
    """A visit is written only in the first half of its retention, to a value that lasts no longer than the second."""
    return (settings.retention_days or inf) * 86_400 / 2


def _key(person: str, synthetic: bool) -> str:
    return f"synthetic:{person}" if synthetic else f"activity:{person}"


def _stamp(stored: bytes) -> float:
    return float(STAMP.unpack_from(stored)[0])
