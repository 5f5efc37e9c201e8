"""Checks of the settings alone: keys, credentials and the files that they name."""

from urllib.parse import urlsplit

from reranker.core.settings import Settings, misspelt_variables
from reranker.doctor.findings import Finding, Findings, attempt
from reranker.fuzzy.rules import load_rules

SHORTEST_KEY = 16
LOOPBACK = ("localhost", "127.0.0.1", "::1")
NEW_KEY = "`openssl rand -hex 24` makes one."


def examine(settings: Settings) -> Findings:
    for slip in misspelt_variables():
        yield Finding("settings", "warning", slip, "Correct the variable's name, or unset it.")
    yield from _keys(settings)
    if settings.people_file and not settings.people_file.is_file():
        yield Finding("files", "fault", f"There is no file {settings.people_file}.", "Correct RERANKER_PEOPLE_FILE.")
    yield from attempt("files", "Correct the file, or RERANKER_TERM_RULES.", _rules(settings))
    yield from credentials(settings)


def _keys(settings: Settings) -> Findings:
    given = {name: getattr(settings, f"{name}_key") for name in ("api", "search", "admin", "signon")}
    short = [name for name, keys in given.items() if any(len(key) < SHORTEST_KEY for key in keys)]
    for name in short:
        detail = f"RERANKER_{name.upper()}_KEY has a key of under {SHORTEST_KEY} characters, which could be guessed."
        yield Finding("keys", "fault", detail, f"Set a longer one. {NEW_KEY}")
    if not any(given.values()):
        detail = "No key is set, so only requests from this host are answered."
        yield Finding("keys", "warning", detail, f"Set RERANKER_API_KEY and RERANKER_ADMIN_KEY. {NEW_KEY}")
    elif not settings.admin_key:
        detail = "No admin key is set, so metrics and people's histories are out of an operator's reach over HTTP."
        yield Finding("keys", "warning", detail, f"Set RERANKER_ADMIN_KEY. {NEW_KEY}")
    elif not short:
        yield Finding("keys", "ok", f"Set: {', '.join(name for name in given if given[name])}.")


def credentials(settings: Settings) -> Findings:
    if settings.search_auth and settings.search_auth == settings.cluster_auth:
        detail = "Browsers' searches run with the service's own credentials."
        fix = "Give RERANKER_SEARCH_AUTH an account that can only search: see `reranker setup --role ... --for search`."
        yield Finding("permissions", "warning", detail, fix)
    for url in map(urlsplit, settings.cluster_url):
        secret = settings.cluster_auth or settings.search_auth or url.password
        if secret and url.scheme == "http" and url.hostname not in LOOPBACK:
            detail = f"Credentials travel to {url.hostname} unencrypted."
            yield Finding("cluster", "warning", detail, "Use https, with RERANKER_CLUSTER_CA for a private CA.")


def _rules(settings: Settings) -> Findings:
    if settings.term_rules:
        yield Finding("files", "ok", f"{settings.term_rules} has {len(load_rules(settings.term_rules).rules)} rules.")
