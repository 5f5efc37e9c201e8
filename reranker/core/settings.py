"""Every setting, and where it is read from: flags, then RERANKER_* variables, then reranker.toml."""

import difflib
import logging
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from reranker.core.errors import InvalidInput
from reranker.core.events import VISIT_SIGNALS, Collection, Share
from reranker.core.text import LANGUAGES

Method = Literal["auto", "thesis", "slope-one", "content", "clickstream", "knowledge", "fusion"]
Positive = Annotated[float, Meta(gt=0)]
FieldKind = Literal["category", "number", "date"] | list[str]  # A list gives the field's levels in order.
FieldNames = str | list[str] | dict[Collection, str | list[str]]  # One, several, or those of each collection.
Part = Literal["id", "title", "body", "author", "date", "type"]  # What a field can be to a document.

JOURNAL_INDEX = "reranker-journal"
USUAL_METADATA: dict[str, FieldKind] = {
    "type": "category",
    "subject": "category",
    "department": "category",
    "audience": "category",
    "date": "date",
}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    # Storage
    data_dir: Path = Path("reranker-data")
    journal: Literal["local", "cluster"] = "local"
    journal_index: str = JOURNAL_INDEX
    redis_url: str | None = None
    redis_prefix: str = "reranker"
    cache_timeout: Positive = 0.1  # Seconds that a search waits for the cache.

    # The cluster
    cluster_url: tuple[str, ...] = ()  # One or more nodes. Without any, the embedded engine is used.
    cluster_ca: Path | None = None
    cluster_auth: str | None = None  # The service's own: "name:password", "ApiKey ..." or "Bearer ...".
    search_auth: str | None = None  # Likewise, for requests made with a browser's token.
    caller_auth: str | None = None  # Likewise, for callers with a key that bring no credentials of their own.
    cluster_timeout: Positive = 30.0
    template: str = "reranker-search"

    # Documents
    index: Collection = "documents"
    collections: dict[str, Collection] = {}  # Index pattern to collection.
    id_field: FieldNames | None = None  # For indices whose _id does not survive a reindex.
    title_field: FieldNames = "title"
    body_field: FieldNames = "body"
    author_field: FieldNames = "author"
    date_field: FieldNames = "date"
    type_field: FieldNames = "type"
    metadata: dict[str, FieldKind] = msgspec.field(default_factory=USUAL_METADATA.copy)
    language: str = "english"

    # Ranking and training
    method: Method = "auto"
    window: Annotated[int, Meta(ge=1, le=5_000)] = 100
    exploration: Share = 0.1
    interleave: Share = 0.0
    half_life_days: Positive = 365.0
    term_rules: Path | None = None
    prior: Path | None = None
    generations_kept: Annotated[int, Meta(ge=1)] = 5
    train_jobs: Annotated[int, Meta(ge=1)] | None = None
    dask_scheduler: str | None = None

    # Access. Each key may be several, so that one can be rotated out.
    api_key: tuple[str, ...] = ()
    search_key: tuple[str, ...] = ()  # For front ends: the API key, less every right to write to the cluster.
    admin_key: tuple[str, ...] = ()
    token_seconds: Annotated[int, Meta(ge=1, le=86_400)] = 900
    origins: tuple[str, ...] = ()
    signon_header: str = "X-Forwarded-User"
    signon_key: tuple[str, ...] = ()  # What a sign-on proxy sends to show that its header can be trusted.

    # Privacy
    experts: Literal["everyone", "volunteers", "authors", "off"] = "volunteers"
    unlearned_collections: tuple[str, ...] = ()
    unstored_signals: tuple[str, ...] = ()
    retention_days: Positive | None = None

    # Pages
    people_file: Path | None = None

    def __post_init__(self) -> None:
        if self.language not in LANGUAGES:
            raise ValueError(f"`language` must be one of {', '.join(sorted(LANGUAGES))}")
        if self.journal == "cluster" and not self.cluster_url:
            raise ValueError("`journal` is `cluster`, so `cluster_url` must be set")
        if unknown := set(self.unstored_signals) - {*VISIT_SIGNALS, "rating"}:
            raise ValueError(f"`unstored_signals` has {min(unknown)!r}: choose from rating, {', '.join(VISIT_SIGNALS)}")
        if empty := [part for part in get_args(Part) if getattr(self, f"{part}_field") == []]:
            raise ValueError(f"`{empty[0]}_field` must name a field")
        keys = [*set(self.api_key), *set(self.search_key), *set(self.admin_key), *set(self.signon_key)]
        if "" in keys:
            raise ValueError("a key must not be empty")
        if len(set(keys)) < len(keys):
            raise ValueError("`api_key`, `search_key`, `admin_key` and `signon_key` must differ, as their rights do")

    @property
    def journal_indices(self) -> tuple[str, ...]:
        """Where the cluster journal may be. One that release 0.1 made stays under the name that it was given."""
        return (f".{JOURNAL_INDEX}", JOURNAL_INDEX) if self.journal_index == JOURNAL_INDEX else (self.journal_index,)

    def fields(self, part: Part, is_ours: Callable[[str], bool] | None = None) -> tuple[str, ...]:
        """The fields that may hold a part of a document, in order of preference.

        Those of every collection, unless `is_ours` picks out the names of one. `*` stands for those not named.
        """
        setting = getattr(self, f"{part}_field")
        table: dict[str, Any] = {"*": None if part == "id" else part}
        table |= setting if isinstance(setting, dict) else {"*": setting}
        others = table.pop("*")
        chosen = [names for collection, names in table.items() if is_ours is None or is_ours(collection)]
        if is_ours is None or not chosen:
            chosen.append(others or [])
        return tuple(dict.fromkeys(name for names in chosen for name in ([names] if isinstance(names, str) else names)))


def load_settings(file: Path | None = None, environment: Mapping[str, str] = os.environ, **flags: Any) -> Settings:
    """A flag that is None, or a variable that is empty, counts as not given."""
    fields = {field.name: field.type for field in msgspec.structs.fields(Settings)}
    values = _read_file(file or Path("reranker.toml"), required=file is not None)
    for name in (values.keys() | flags.keys()) - fields.keys():
        hint = "".join(f" Did you mean `{close}`?" for close in difflib.get_close_matches(name, fields, n=1))
        raise InvalidInput(f"There is no setting `{name}`.{hint}")
    for slip in misspelt_variables(environment):
        logging.getLogger(__name__).warning(slip)
    values |= {name: value for name in fields if (value := environment.get(f"RERANKER_{name.upper()}"))}
    values |= {name: value for name, value in flags.items() if value is not None}
    try:
        values = {name: _from_text(name, value, fields[name]) for name, value in values.items()}
        return msgspec.convert(values, Settings, strict=False, dec_hook=lambda _, path: Path(path).expanduser())
    except msgspec.ValidationError as error:
        raise InvalidInput(f"Bad setting: {error}") from error


def misspelt_variables(environment: Mapping[str, str] = os.environ) -> list[str]:
    """A sentence for each variable that is nearly a setting's. It is no error: Kubernetes sets RERANKER_PORT."""
    known = [name.upper() for name in Settings.__struct_fields__]
    return [
        f"{variable} is not a setting, so it is ignored. Did you mean RERANKER_{close}?"
        for variable in sorted(environment)
        if re.match("(?i)RERANKER_(?!TEST_)", variable) and variable.removeprefix("RERANKER_") not in known
        for close in difflib.get_close_matches(variable.upper().removeprefix("RERANKER_"), known, n=1, cutoff=0.8)
    ]


def _read_file(file: Path, required: bool) -> dict[str, Any]:
    if not (required or file.exists()):
        return {}
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot read {file}: {error}") from error


def _from_text(name: str, value: Any, kind: Any) -> Any:
    """In a variable, a list is separated by commas and a table is JSON."""
    if not isinstance(value, str):
        return value
    is_field = name.endswith("_field")
    if get_origin(kind) is dict or (is_field and value.startswith(("{", "["))):
        try:
            return msgspec.json.decode(value)
        except msgspec.DecodeError as error:
            raise InvalidInput(f"Bad setting: `{name}` must be a JSON object: {error}") from error
    if get_origin(kind) is tuple or (is_field and "," in value):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def as_environment(settings: Settings) -> dict[str, str]:
    """The variables that give another process these settings."""
    environment = {}
    for name, value in msgspec.structs.asdict(settings).items():
        if isinstance(value, tuple | list | dict):
            value = ",".join(value) if isinstance(value, tuple) else msgspec.json.encode(value).decode()
        environment[f"RERANKER_{name.upper()}"] = "" if value is None else str(value)
    return environment
