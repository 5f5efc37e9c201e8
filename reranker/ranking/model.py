"""The part of a generation that every request needs, which a worker holds in memory."""

import msgspec

from reranker.fuzzy.rules import UNIFIED_WEIGHT_RULES, RuleBase, load_rules
from reranker.ranking.blend import ENGINE_BLEND, Blend
from reranker.ranking.knowledge import Scale
from reranker.ranking.relevance import RelevanceModel


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """The defaults are those of a site that has not been trained."""

    language: str
    visits: int = 0  # How many it learned from.
    completions: dict[str, str] = {}  # See `query.py`.
    collections: list[str] = []  # Those that there is evidence about.
    tasks: list[str] = []  # By number. A name that too few people have used to be shown to others is "" here.
    private_tasks: dict[str, int] = {}  # The numbers of those.
    people: list[str] = []
    subjects: int = 0  # How many there are.
    readers: bytes = b""  # Who has read about each: see `experts.READER`.
    relevance: RelevanceModel = msgspec.field(default_factory=RelevanceModel)
    mean_relevance: float = 0.5
    first_place_visits: float = 0.1  # The useful visits that an average hit gets from being shown first once.
    unknown_idf: float = 1.0
    rules: RuleBase = msgspec.field(default_factory=lambda: load_rules(UNIFIED_WEIGHT_RULES))
    blend: Blend = ENGINE_BLEND
    topic_lengths: list[float] = []
    slope_one_share: float = 0.5  # Li's α.
    scales: dict[str, Scale] = {}
