"""The collections that there is evidence about, and moving evidence from one to another."""

from itertools import islice

import msgspec

from reranker.core.errors import InvalidInput, NotFound
from reranker.service.models import generations
from reranker.service.stores import Stores


class _Model(msgspec.Struct):
    collections: list[str] = []


def learned(stores: Stores) -> list[str]:
    """The collections that the serving generation has evidence about."""
    if not (id := stores.shared.read().generation):
        return []
    generations.manifest_of(stores, id)
    batches = map(msgspec.msgpack.decode, islice(stores.journal.load_generation(id), 2, None))
    model = next(batch[generations.MODEL] for batch in batches if generations.MODEL in batch)
    return msgspec.msgpack.decode(model, type=_Model).collections


def move(stores: Stores, old: str, new: str) -> str:
    """Have the next training count `old`'s evidence as that of the index, alias or collection `new`.

    Returns the collection that it went to. No event is rewritten, so moving `old` to itself takes it back.
    """
    catalogue = stores.engine.catalogue
    naming = catalogue.naming()
    if old not in (new, *naming.register.names.values(), *learned(stores)):
        raise NotFound(f"There is no collection {old!r}. `reranker collections` lists them.")
    if not new or "/" in new:
        raise InvalidInput(f"{new!r} cannot name a collection.")
    target = old if new == old else naming.resolve(new)
    if stores.settings.cluster_url and target != old and not stores.engine.indices(target):
        raise NotFound(f"The service can see no index or alias {new!r}.")
    catalogue.move(old, target)
    return target
