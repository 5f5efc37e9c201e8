"""A training run: from a history and its documents to a generation. It reads and writes nothing itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
from msgspec.structs import replace

from reranker.core.batches import batched
from reranker.core.documents import split_key
from reranker.core.history import FIRST_PAGE
from reranker.core.settings import Settings
from reranker.fuzzy.engine import Controller
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, load_rules
from reranker.ranking.blend import ENGINE_BLEND, PRIOR, Blend, load_prior
from reranker.ranking.methods import slope_one_predictions
from reranker.ranking.model import Model
from reranker.ranking.ranker import Features, Ranker
from reranker.ranking.records import ABSENT
from reranker.ranking.slope_one import mixed
from reranker.training.blend import Example
from reranker.training.check import Judge, choose_blend
from reranker.training.clickstream import learn_clickstream
from reranker.training.counts import Counts
from reranker.training.dataset import Dataset
from reranker.training.experts import learn_readers
from reranker.training.holdout import Case, cases_of, clicks_mismatch_results, folds
from reranker.training.jobs import Jobs, Kept
from reranker.training.metadata import learn_metadata
from reranker.training.packing import Records
from reranker.training.position import examination
from reranker.training.profiles import Profiles, learn_profiles
from reranker.training.report import Check, Report
from reranker.training.sparse import Array
from reranker.training.utwi import learn_thesis_rules

Trial = tuple[Example, Array, Array]  # A case with its signals, its Slope One predictions and its engine scores.


@dataclass(frozen=True)
class Trained:
    """A generation in memory."""

    model: Model
    records: Mapping[str, bytes]

    def read(self, keys: Sequence[str]) -> list[bytes]:
        return [self.records.get(key, ABSENT) for key in keys]


def train(dataset: Dataset, settings: Settings) -> tuple[Trained, Report]:
    """As `learn`, for a caller that wants all the records at hand."""
    model, report, records = learn(dataset, settings)
    return Trained(model, dict(records)), report


def learn(dataset: Dataset, settings: Settings) -> tuple[Model, Report, Records]:
    """Fit and check the blend on held-out searches, and then learn from all the visits.

    The records are given one by one, so that no process need hold them all.
    """
    log, corpus, jobs = dataset.log, dataset.corpus, dataset.jobs
    term_rules = Controller(load_rules(settings.term_rules or TERM_WEIGHT_RULES))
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
    profiles = jobs.keep(learn_profiles(dataset, term_rules))
    rules = learn_thesis_rules(dataset, profiles(), model.rules)
    model = replace(model, rules=rules.rule_base)

    begin = partial(jobs.beside, len(log.visits))
    held_out = folds(dataset, cases_of(dataset, settings))
    trying = [begin(_try_out, dataset, known, cases, model, term_rules) for known, cases in held_out]
    checking = begin(_checked, dataset, trying, prior, settings.index)

    metadata, scales, fillings = learn_metadata(corpus, settings.metadata)
    model = replace(model, scales=scales, subjects=int(corpus.subjects().max(initial=-1)) + 1)
    model, counts = _counted(dataset, profiles, replace(model, readers=learn_readers(dataset)))
    listed = begin(_put_aside, chain(learn_clickstream(dataset), metadata, counts.related()), jobs)
    records = chain(_put_aside(counts.records(), jobs), listed())
    blend, check, share = checking()
    model = replace(model, blend=blend, slope_one_share=share)
    # Where the engine's order stands, nothing is added to its hits either.
    recalled = () if blend is ENGINE_BLEND else counts.useful_docs()
    report = Report(
        searches=len(log.shown),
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
    return model, report, chain(records, recalled)


def _put_aside(records: Records, jobs: Jobs) -> Records:
    """Build records now, to be given later."""
    batches = [jobs.keep(batch) for batch in batched(records, 1_000)]
    return chain.from_iterable(batch() for batch in batches)


def _counted(dataset: Dataset, profiles: Kept[Profiles], model: Model) -> tuple[Model, Counts]:
    """What some visits add up to, and the model with their totals."""
    counts = Counts(dataset, profiles, Controller(model.rules))
    looks = examination(np.arange(1.0, FIRST_PAGE + 1), dataset.position_bias).sum()
    model = replace(
        model,
        mean_relevance=dataset.mean_relevance,
        first_place_visits=dataset.mean_relevance / float(looks),
        unknown_idf=profiles().unknown_idf,
        topic_lengths=counts.topic_lengths.tolist(),
    )
    return model, counts


def _try_out(
    dataset: Dataset, known: Array, cases: Sequence[Case], model: Model, term_rules: Controller
) -> list[Trial]:
    """Measure the cases against the records of the known visits, by the code that serves."""
    dataset = dataset.only(known)
    model, counts = _counted(dataset, dataset.jobs.keep(learn_profiles(dataset, term_rules)), model)
    ranker = Ranker(model)
    wanted = {key for case in cases for key in ranker.keys(case.request)}
    kept = {key: dataset.jobs.keep(record) for key, record in counts.records(wanted)}

    def read(keys: Sequence[str]) -> list[bytes]:
        return [kept[key]() if key in kept else ABSENT for key in keys]

    measured = ((case, Features(ranker, case.request, read)) for case in cases)
    return [(Example(case, each.signals), slope_one_predictions(each), each.engine_scores) for case, each in measured]


def _checked(dataset: Dataset, trying: list[Kept[list[Trial]]], prior: Blend, index: str) -> tuple[Blend, Check, float]:
    """The blend to publish, what the check found, and Slope One's share."""
    trials = [trial for fold in trying for trial in fold()]
    if clicks_mismatch_results(dataset, index):
        return ENGINE_BLEND, Check("engine"), _best_share(trials)
    return *choose_blend([example for example, *_ in trials], prior), _best_share(trials)


def _best_share(trials: Sequence[Trial]) -> float:
    """Li's α: how much of the score is the recommender's, and how much the engine's."""
    if not trials:
        return 0.5
    examples, predicted, scores = zip(*trials[-1_000:], strict=True)
    judge, weights = Judge([each.case for each in examples]), [each.case.weight for each in examples]
    ours, engines = np.concatenate(predicted), np.concatenate(scores)
    return max((0.0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8), key=lambda share: judge(mixed(ours, engines, share)) @ weights)
