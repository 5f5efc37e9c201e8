"""A training run: from a history and its documents to a generation. It reads and writes nothing itself."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import joblib
import msgspec
import numpy as np
from msgspec.structs import replace

from reranker.core.documents import split_key
from reranker.core.history import FIRST_PAGE
from reranker.core.settings import Settings
from reranker.fuzzy.engine import Controller
from reranker.fuzzy.induction import learn_rules
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, LearnedRules, RuleBase, load_rules
from reranker.ranking.blend import ENGINE_BLEND, PRIOR, load_prior
from reranker.ranking.methods import slope_one_predictions
from reranker.ranking.model import Model
from reranker.ranking.ranker import Features, Ranker
from reranker.ranking.recent import KEPT_VISITS, TrainedVisits
from reranker.ranking.records import ABSENT, TRAINED_VISITS
from reranker.ranking.slope_one import mixed
from reranker.training.blend import Example
from reranker.training.check import Judge, choose_blend
from reranker.training.clickstream import learn_clickstream
from reranker.training.counts import Counts
from reranker.training.dataset import Dataset
from reranker.training.experts import learn_readers
from reranker.training.holdout import Case, cases_of, clicks_mismatch_results, folds
from reranker.training.log import Log
from reranker.training.metadata import learn_metadata
from reranker.training.position import examination
from reranker.training.profiles import Profiles, learn_profiles
from reranker.training.report import Check, Report
from reranker.training.sparse import Array
from reranker.training.utwi import TermRows


@dataclass(frozen=True)
class Trained:
    model: Model
    records: Mapping[str, bytes]

    def read(self, keys: Sequence[str]) -> list[bytes]:
        return [self.records.get(key, ABSENT) for key in keys]


def train(dataset: Dataset, settings: Settings) -> tuple[Trained, Report]:
    """Fit and check the blend on held-out searches, and then build the records from all the visits."""
    log, corpus = dataset.log, dataset.corpus
    term_rules = load_rules(settings.term_rules or TERM_WEIGHT_RULES)
    prior = load_prior(settings.prior or PRIOR)
    model = Model(
        language=settings.language,
        visits=len(log.visits),
        completions=corpus.completions,
        collections=sorted({split_key(doc)[0] for doc in log.docs}),
        tasks=[task if shared else "" for task, shared in zip(log.tasks, dataset.shared_tasks, strict=True)],
        private_tasks={log.tasks[task]: task for task in np.flatnonzero(~dataset.shared_tasks).tolist()},
        people=corpus.people,
        relevance=dataset.relevance_model,
    )
    profiles = learn_profiles(dataset, Controller(term_rules))
    rules = _thesis_rules(dataset, profiles, model.rules)
    model = replace(model, rules=rules.rule_base)

    shards = (
        joblib.delayed(_try_out)(dataset.only(known), cases, model, term_rules, settings.half_life_days)
        for known, cases in folds(dataset, cases_of(dataset, settings))
    )
    trials = [trial for shard in joblib.Parallel()(shards) for trial in shard]
    blend, check = ENGINE_BLEND, Check("engine")
    if not clicks_mismatch_results(dataset, settings.index):
        blend, check = choose_blend([example for example, *_ in trials], prior)

    counts = Counts(dataset, profiles, Controller(model.rules), settings.half_life_days)
    metadata, scales, fillings = learn_metadata(corpus, settings.metadata)
    model = replace(_with_totals(model, counts), blend=blend, scales=scales, slope_one_share=_best_share(trials))
    subjects, readers = int(corpus.subjects.max(initial=-1)) + 1, learn_readers(dataset, settings.half_life_days)
    model = replace(model, subjects=subjects, readers=readers)
    # Where the engine's order stands, nothing is added to its hits either.
    recalled = {} if blend is ENGINE_BLEND else counts.useful_docs()
    records = counts.records(with_related=True), recalled, learn_clickstream(dataset)
    report = Report(
        searches=log.shown.shape[0],
        visits=len(log.visits),
        people=len(log.users),
        documents=len(corpus.docs),
        relevance=dataset.relevance_report,
        rules=rules,
        position_bias=dataset.position_bias,
        slope_one_share=model.slope_one_share,
        fillings=fillings,
        check=check,
    )
    return Trained(model, ChainMap(*records, metadata, _trained_visits(log))), report  # type: ignore[arg-type]


def _thesis_rules(dataset: Dataset, profiles: Profiles, start: RuleBase) -> LearnedRules:
    """Controller B's rules. They count rows and take no weights, so a discounted visit is kept by chance."""
    rows = TermRows.of(dataset, profiles)
    kept = (np.random.default_rng(0).random(len(dataset.visits)) < dataset.query_votes)[rows.visit]
    return learn_rules(rows.weights[kept], dataset.relevance[rows.visit[kept]], start, rows.visit[kept])


def _with_totals(model: Model, counts: Counts) -> Model:
    looks = examination(np.arange(1.0, FIRST_PAGE + 1), counts.dataset.position_bias).sum()
    return replace(
        model,
        mean_relevance=counts.dataset.mean_relevance,
        first_place_visits=counts.dataset.mean_relevance / float(looks),
        unknown_idf=counts.profiles.unknown_idf,
        topic_lengths=counts.topic_lengths.tolist(),
    )


def _try_out(
    dataset: Dataset, cases: Sequence[Case], model: Model, term_rules: RuleBase, half_life_days: float
) -> list[tuple[Example, Array, Array]]:
    """Each case's signals, Slope One predictions and engine scores, by the code that serves."""
    profiles = learn_profiles(dataset, Controller(term_rules))
    counts = Counts(dataset, profiles, Controller(model.rules), half_life_days)
    frozen = Trained(_with_totals(model, counts), counts.records())
    ranker = Ranker(frozen.model)
    measured = ((case, Features(ranker, case.request, frozen.read)) for case in cases)
    return [(Example(case, each.signals), slope_one_predictions(each), each.engine_scores) for case, each in measured]


def _best_share(trials: Sequence[tuple[Example, Array, Array]]) -> float:
    """Li's α: how much of the score is the recommender's, and how much the engine's."""
    if not trials:
        return 0.5
    examples, predicted, scores = zip(*trials[-1_000:], strict=True)
    judge, weights = Judge([each.case for each in examples]), [each.case.weight for each in examples]
    ours, engines = np.concatenate(predicted), np.concatenate(scores)
    return max((0.0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8), key=lambda share: judge(mixed(ours, engines, share)) @ weights)


def _trained_visits(log: Log) -> dict[str, bytes]:
    """For each user, the latest visits that this generation has learned from."""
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
