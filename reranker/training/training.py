"""A training run: from a history and its documents to a generation. It reads and writes nothing itself."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import joblib
import msgspec
import numpy as np
from msgspec.structs import replace

from reranker.core.documents import split_key
from reranker.core.settings import Settings
from reranker.fuzzy.engine import Controller
from reranker.fuzzy.induction import learn_rules
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, RuleBase, load_rules
from reranker.ranking.blend import ENGINE_BLEND
from reranker.ranking.methods import slope_one_predictions
from reranker.ranking.model import Model
from reranker.ranking.ranker import Features, Ranker
from reranker.ranking.recent import KEPT_VISITS, TrainedVisits
from reranker.ranking.records import ABSENT, TRAINED_VISITS
from reranker.ranking.signals import Signal
from reranker.ranking.slope_one import mixed
from reranker.training.blend import Example
from reranker.training.check import choose_blend, quality
from reranker.training.evidence import Tallies
from reranker.training.experts import learn_readers
from reranker.training.feedback import Feedback
from reranker.training.holdout import Case, cases_of, folds, visits_are_astray
from reranker.training.log import Log
from reranker.training.metadata import learn_metadata
from reranker.training.profiles import learn_profiles
from reranker.training.report import Check, Report
from reranker.training.sparse import Array
from reranker.training.trails import learn_trails
from reranker.training.utwi import TermRows


@dataclass(frozen=True)
class Trained:
    model: Model
    records: Mapping[str, bytes]

    def read(self, keys: Sequence[str]) -> list[bytes]:
        return [self.records.get(key, ABSENT) for key in keys]


def train(feedback: Feedback, settings: Settings) -> tuple[Trained, Report]:
    log, corpus, relevance, discount = feedback.log, feedback.corpus, feedback.relevance, feedback.discount
    term_rules = load_rules(settings.term_rules or TERM_WEIGHT_RULES)
    model = Model(
        language=settings.language,
        visits=len(log.visits),
        completions=corpus.completions,
        collections=sorted({split_key(doc)[0] for doc in log.docs}),
        tasks=[task if shared else "" for task, shared in zip(log.tasks, feedback.shared_tasks, strict=True)],
        private_tasks={log.tasks[task]: task for task in np.flatnonzero(~feedback.shared_tasks).tolist()},
        people=corpus.people,
        relevance=feedback.relevance_model,
    )
    profiles = learn_profiles(feedback, Controller(term_rules))
    rows = TermRows.of(feedback, profiles)
    counted = np.random.default_rng(0).random(len(discount))[rows.visit] < discount[rows.visit]
    rules = learn_rules(rows.weights[counted], relevance[rows.visit[counted]], model.rules, rows.visit[counted])
    model = replace(model, rules=rules.rule_base)
    del rows

    shards = (
        joblib.delayed(_try_out)(feedback.only(known), cases, model, term_rules, settings.half_life_days)
        for known, cases in folds(feedback, cases_of(feedback, settings.index, settings.window))
    )
    trials = [trial for shard in joblib.Parallel()(shards) for trial in shard]
    blend, check = ENGINE_BLEND, Check("engine")
    if not visits_are_astray(feedback, settings.index):
        blend, check = choose_blend([example for example, _ in trials])

    tallies = Tallies(feedback, profiles, Controller(model.rules), settings.half_life_days)
    metadata, scales, fillings = learn_metadata(corpus, settings.metadata)
    model = replace(_with_totals(model, tallies), blend=blend, scales=scales, slope_one_share=_best_share(trials))
    subjects, readers = int(corpus.subjects.max(initial=-1)) + 1, learn_readers(feedback, settings.half_life_days)
    model = replace(model, subjects=subjects, readers=readers)
    records = tallies.records(), tallies.useful_docs(), learn_trails(feedback)
    report = Report(
        searches=log.shown.shape[0],
        visits=len(log.visits),
        people=len(log.users),
        documents=len(corpus.docs),
        relevance=feedback.relevance_report,
        rules=rules,
        position_bias=feedback.steepness,
        slope_one_share=model.slope_one_share,
        fillings=fillings,
        check=check,
    )
    return Trained(model, ChainMap(*records, metadata, _trained_visits(log))), report  # type: ignore[arg-type]


def _with_totals(model: Model, tallies: Tallies) -> Model:
    return replace(
        model,
        mean_relevance=tallies.feedback.mean_relevance,
        unknown_idf=tallies.profiles.unknown_idf,
        topic_lengths=tallies.topic_lengths.tolist(),
    )


def _try_out(
    feedback: Feedback, cases: Sequence[Case], model: Model, term_rules: RuleBase, half_life_days: float
) -> list[tuple[Example, Array]]:
    """Each case's signals and Slope One predictions, by the code that serves, from some of the feedback."""
    profiles = learn_profiles(feedback, Controller(term_rules))
    tallies = Tallies(feedback, profiles, Controller(model.rules), half_life_days)
    frozen = Trained(_with_totals(model, tallies), tallies.records())
    ranker = Ranker(frozen.model)
    measured = ((case, Features(ranker, case.ask, frozen.read)) for case in cases)
    return [(Example(case, evidence.signals), slope_one_predictions(evidence)) for case, evidence in measured]


def _best_share(trials: Sequence[tuple[Example, Array]]) -> float:
    """Li's α: how much of the score is the recommender's, and how much the engine's."""

    def total_quality(share: float) -> float:
        return sum(
            each.case.weight * quality(each.case, mixed(predicted, each.signals[:, Signal.ENGINE_SCORE], share))
            for each, predicted in trials[-1_000:]
        )

    return max((0.0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8), key=total_quality) if trials else 0.5


def _trained_visits(log: Log) -> dict[str, bytes]:
    visits = log.visits
    order = np.argsort(visits.user, kind="stable")
    bounds = np.searchsorted(visits.user[order], np.arange(len(log.users) + 1))
    records = {}
    for user, first, last in zip(log.users, bounds, bounds[1:], strict=False):
        latest = order[max(first, last - KEPT_VISITS) : last]
        trained = TrainedVisits(visits.mark[latest].tolist())
        if last - first > KEPT_VISITS:  # Those at the very time of the cut may lie on either side of it.
            trained = replace(
                trained, all_before=float(np.nextafter(visits.time[order[last - KEPT_VISITS - 1]], np.inf))
            )
        records[TRAINED_VISITS + user] = msgspec.msgpack.encode(trained)
    return records
