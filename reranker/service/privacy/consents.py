"""Who has opted out, and when, and who has volunteered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf
from operator import attrgetter
from unicodedata import normalize

from reranker.core.events import Consent

Period = tuple[float, float]


class Consents:
    """An opt-out covers a name in every letter case. Volunteering covers only the name as it was given."""

    def __init__(self, consents: Iterable[Consent]) -> None:
        histories = defaultdict(list)
        for consent in sorted(consents, key=attrgetter("timestamp")):
            histories[consent.user].append(consent)
        self.latest = {user: history[-1] for user, history in histories.items()}
        self._now: dict[str, str] = {}  # By folded name: the spelling that is opted out.
        self._ever: dict[str, list[Period]] = defaultdict(list)
        for user, history in histories.items():
            if periods := _opted_out_periods(history):
                self._ever[folded(user)] += periods
            if history[-1].opted_out:
                self._now[folded(user)] = user

    def __bool__(self) -> bool:
        """Whether anyone has ever opted out."""
        return bool(self._ever)

    def opted_out_as(self, user: str | None) -> str | None:
        """The spelling under which this person is opted out now, if any."""
        return self._now.get(folded(user)) if self._now and user else None

    def opted_out_at(self, user: str | None, timestamp: float) -> bool:
        periods = self._ever.get(folded(user), ()) if self._ever and user else ()
        return any(start <= timestamp < end for start, end in periods)

    def volunteered(self, user: str) -> bool:
        return user in self.latest and self.latest[user].volunteer


def folded(user: str) -> str:
    return normalize("NFKC", user).casefold()


def _opted_out_periods(history: Sequence[Consent]) -> list[Period]:
    """Each choice lasts until the next. One that was dated ahead ends when the next was really made."""
    periods, end = [], inf
    for consent in reversed(history):
        start = min(end, consent.made_at.timestamp() if consent.made_at else consent.timestamp)
        if consent.opted_out:
            periods.append((start, end))
        end = start
    return periods
