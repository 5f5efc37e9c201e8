"""The score of `auto`: signals add up to a text, a document, a user and a task weight, which meet in fuzzy rules."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from reranker.core.compiled import kernel
from reranker.core.errors import InvalidInput
from reranker.fuzzy.sugeno import PairRules, infer
from reranker.ranking.signals import SIGNALS, WEIGHTS
from reranker.ranking.vectors import Floats, Integers

PRIOR = Path(__file__).with_name("prior.toml")
NO_RULES = PairRules.neutral(lows=[0.0] * len(WEIGHTS), steps=[2.0] * len(WEIGHTS))
WEIGHT_COUNT = len(WEIGHTS)
_FEEDS = np.array([WEIGHTS.index(signal.weight) for signal in SIGNALS.values()])


class Blend(msgspec.Struct, frozen=True):
    """What a generation has learned about scoring. A signal that it does not name counts for nothing."""

    slopes: dict[str, float]
    rules: PairRules = NO_RULES


# With these slopes the engine's order stands, until the person asking has just done or asked for something.
ENGINE_BLEND = Blend(
    {name: SIGNALS[name].slope for name in ("engine_score", "engine_rank", "recent_visits", "saved_profile")}
)


class Scorer:
    """A blend in the form that the kernels take. Its methods take a row of signals for each hit."""

    def __init__(self, blend: Blend) -> None:
        self.slopes = slope_vector(blend.slopes)
        self.sets, self.consequents = blend.rules.tables()

    def weights(self, signals: Floats) -> Floats:
        return _weights(self.slopes, _FEEDS, signals)

    def scores(self, signals: Floats) -> Floats:
        return _scores(self.slopes, _FEEDS, self.sets, self.consequents, signals)


def slope_vector(slopes: Mapping[str, float]) -> Floats:
    """Slopes by name, in the order of a row of signals."""
    return np.array([slopes.get(name, 0) for name in SIGNALS], float)


def load_prior(path: Path = PRIOR) -> Blend:
    """Read a TOML file of slopes by signal. A signal that it leaves out has the slope that it was declared with."""
    try:
        slopes = msgspec.toml.decode(path.read_bytes(), type=dict[str, float])
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise InvalidInput(f"Cannot use the prior in {path}: {error}") from error
    for name, slope in slopes.items():
        if name not in SIGNALS:
            raise InvalidInput(f"Cannot use the prior in {path}: there is no signal `{name}`.")
        if not (np.isfinite(slope) and slope >= SIGNALS[name].least):
            raise InvalidInput(f"Cannot use the prior in {path}: `{name}` cannot have a slope of {slope}.")
    return Blend({name: signal.slope for name, signal in SIGNALS.items()} | slopes)


@kernel
def _scores(slopes: Floats, feeds: Integers, sets: Floats, consequents: Floats, signals: Floats) -> Floats:
    return infer(sets, consequents, _weights(slopes, feeds, signals))


@kernel
def _weights(slopes: Floats, feeds: Integers, signals: Floats) -> Floats:
    weights = np.zeros((len(signals), WEIGHT_COUNT))
    for column in range(len(slopes)):
        for hit in range(len(signals)):
            weights[hit, feeds[column]] += slopes[column] * signals[hit, column]
    return weights
