"""Rule bases as plain data, which can be read from a file, stored in a generation and put into words."""

from pathlib import Path

import msgspec

from reranker.core.errors import InvalidInput
from reranker.fuzzy.sets import Variable

TERM_WEIGHT_RULES = Path(__file__).with_name("term_weight.toml")
UNIFIED_WEIGHT_RULES = Path(__file__).with_name("unified_weight.toml")


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`when` names one set of each input, in order, joined by AND. `then` names a set of the output."""

    when: tuple[str, ...]
    then: str


class RuleBase(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    inputs: tuple[Variable, ...]
    output: Variable
    rules: tuple[Rule, ...]

    def __post_init__(self) -> None:
        if not self.inputs or not self.rules:
            raise ValueError("a rule base needs at least one input and one rule")
        for number, rule in enumerate(self.rules, start=1):
            if len(rule.when) != len(self.inputs):
                raise ValueError(f"rule {number} must name one set for each of the {len(self.inputs)} inputs")
            for variable, label in zip((*self.inputs, self.output), (*rule.when, rule.then), strict=True):
                if label not in variable.labels:
                    raise ValueError(
                        f"rule {number} names {label!r}, but {variable.name!r} has only {', '.join(variable.labels)}"
                    )

    def in_words(self, rule: Rule) -> str:
        clauses = (f"{variable.name} is {label}" for variable, label in zip(self.inputs, rule.when, strict=True))
        return f"if {' and '.join(clauses)} then {self.output.name} is {rule.then}"


class LearnedRules(msgspec.Struct, frozen=True):
    """The best fold's rules, with each fold's held-out accuracy beside that of always guessing the commonest label."""

    rule_base: RuleBase
    fold_accuracy: list[float]
    majority_accuracy: list[float]


def load_rules(path: Path) -> RuleBase:
    """Read a TOML file laid out like the two beside this module."""
    try:
        return msgspec.toml.decode(path.read_bytes(), type=RuleBase)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise InvalidInput(f"Cannot use the rules in {path}: {error}") from error
