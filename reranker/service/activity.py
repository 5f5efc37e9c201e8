"""Each person's latest visits and saved profiles, kept in the cache so that they act without training."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from reranker.events import TaskProfile, Visit
from reranker.history import History
from reranker.ranking.recent import KEPT_VISITS, Activity
from reranker.service.site import Site

KEPT_SECONDS = 30 * 86_400

_decode = msgspec.msgpack.Decoder(Activity).decode


def activity_key(user: str, synthetic: bool = False) -> str:
    """A load test may borrow a real person's id, and must not change what that person sees."""
    return f"synthetic:{user}" if synthetic else f"activity:{user}"


def decode_activity(stored: bytes) -> Activity:
    return _decode(zlib.decompress(stored))


def remember(site: Site, events: Iterable[Visit | TaskProfile], repeated: bool = False) -> None:
    """Add joined visits and profiles. A `repeated` report of a known visit is left out: its time may only be now."""
    by_key = defaultdict(list)
    for event in events:
        if event.user:
            by_key[activity_key(event.user, isinstance(event, Visit) and event.synthetic)].append(event)
    for key, added in by_key.items():
        while True:
            (stored,), _ = site.cache.read([key])
            activity = _with(decode_activity(stored) if stored else Activity(), added, site.settings.index, repeated)
            updated = zlib.compress(msgspec.msgpack.encode(activity), 1)
            if site.cache.swap(key, stored, updated, None if activity.profiles else KEPT_SECONDS):
                break


def standing_profiles(profiles: Iterable[TaskProfile]) -> list[TaskProfile]:
    """The latest entry for each name, newest first, of which only the newest default is one."""
    latest = {profile.name: profile for profile in sorted(profiles, key=attrgetter("timestamp"))}
    standing = sorted((p for p in latest.values() if not p.deleted), key=attrgetter("timestamp"), reverse=True)
    default = next((profile for profile in standing if profile.default), None)
    return [replace(profile, default=profile is default) for profile in standing]


def _with(activity: Activity, events: list[Visit | TaskProfile], collection: str, repeated: bool) -> Activity:
    known = {visit.id for visit in activity.visits} if repeated else set()
    visits = [
        replace(event, user=None, search=None, task=None, collection=event.collection or collection)
        for event in events
        if isinstance(event, Visit) and event.id not in known
    ]
    profiles = [event for event in events if isinstance(event, TaskProfile)]
    return Activity(
        History.of(activity.visits + visits).visits[-KEPT_VISITS:], standing_profiles(activity.profiles + profiles)
    )
