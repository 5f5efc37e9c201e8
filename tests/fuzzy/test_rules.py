import msgspec
import pytest

from perf.fuzzy_reference import evenly_spaced
from reranker.core.errors import InvalidInput
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, UNIFIED_WEIGHT_RULES, Rule, RuleBase, load_rules


@pytest.mark.parametrize(
    ("path", "inputs", "rules"),
    [
        (TERM_WEIGHT_RULES, ["NDTF", "NDF", "NIDF"], 18),
        (UNIFIED_WEIGHT_RULES, ["task weight", "user weight", "document weight"], 24),
    ],
)
def test_shipped_rules_are_distinct_and_use_evenly_spaced_sets(path, inputs, rules):
    rule_base = load_rules(path)
    assert [variable.name for variable in rule_base.inputs] == inputs
    assert len({rule.when for rule in rule_base.rules}) == len(rule_base.rules) == rules
    for variable in (*rule_base.inputs, rule_base.output):
        assert variable == evenly_spaced(variable.name, variable.labels)


@pytest.mark.parametrize("codec", [msgspec.json, msgspec.msgpack])
def test_a_rule_base_survives_serialising(codec):
    rule_base = load_rules(TERM_WEIGHT_RULES)
    assert codec.decode(codec.encode(rule_base), type=RuleBase) == rule_base


def test_a_rule_reads_as_a_sentence():
    assert load_rules(UNIFIED_WEIGHT_RULES).in_words(Rule(("high", "low", "high"), "medium")) == (
        "if task weight is high and user weight is low and document weight is high then relevance is medium"
    )


@pytest.mark.parametrize(
    ("good", "bad", "fault"),
    [
        (b'then = "low"', b'then = "lwo"', "rule 1 names 'lwo', but 'relevance' has only low, medium, high"),
        (b'["low", "low", "low"]', b'["low", "low"]', "rule 1 must name one set for each of the 3 inputs"),
        (b"[0, 0.5, 1]", b"[0, 1, 0.5]", "set 'medium' must rise"),
        (b"[0, 0.5, 1]", b"[1, 1, 1]", "set 'medium' must rise"),
        (b"[0, 0.5, 1]", b"[0, 1]", "set 'medium' needs three finite points"),
        (b"[0, 0.5, 1]", b"[0, nan, 1]", "set 'medium' needs three finite points"),
        (b"[0, 0.5, 1]", b"[1, 2, 3]", "set 'medium' lies outside the range of 'task weight'"),
        (b"range = [0, 1]", b"range = [1, 0]", "range of 'task weight'"),
        (b'name = "high"', b'name = "low"', "a different name for each"),
        (b"range =", b"rnage =", "unknown field `rnage`"),
        (b"rules = [", b"rules = ", "line"),
        (b"Controller", b"\xff", "utf-8"),
    ],
)
def test_a_faulty_file_is_refused_with_its_fault(tmp_path, good, bad, fault):
    path = tmp_path / "mine.toml"
    path.write_bytes(UNIFIED_WEIGHT_RULES.read_bytes().replace(good, bad, 1))
    with pytest.raises(InvalidInput, match=rf"mine\.toml: .*{fault}"):
        load_rules(path)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="No such file"):
        load_rules(tmp_path / "mine.toml")
