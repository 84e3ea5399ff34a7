"""The spec of a ColocationPolicy, with its defaults."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from slackwater.model.quantity import parse_duration
from slackwater.model.resources import Amounts
from slackwater.model.schema import Json, Manifest
from slackwater.model.selectors import Labels, LabelSelector


def _check_duration(text: str) -> str:
    parse_duration(text)
    return text


Duration = Annotated[str, AfterValidator(_check_duration)]
Percent = Annotated[int, Field(ge=0, le=100, strict=True)]
Probability = Annotated[float, Field(gt=0, le=0.5, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]


def overlay(base: Json, given: Json) -> Json:
    """`given` laid over `base`, field by field."""
    merged = dict(base)
    for key, value in given.items():
        below = merged.get(key)
        merged[key] = overlay(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged


class Section(Manifest):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _complete_partial_sections(cls, given: Any) -> Any:
        """`{cpu: 50}` keeps the default for memory, which differs from one field to the next."""
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields.values()
        return overlay({str(f.alias): f.default.model_dump() for f in fields if isinstance(f.default, Section)}, given)


class Percents(Section):
    cpu: Percent
    memory: Percent

    def of(self, amounts: Amounts) -> Amounts:
        """Rounded up."""
        return Amounts(-(-amounts.cpu_millicores * self.cpu // 100), -(-amounts.memory_bytes * self.memory // 100))


class Risk(Section):
    cpu: Probability = 0.05
    memory: Probability = 0.01


class Lending(Section):
    method: Literal["forecast", "threshold"] = "forecast"
    risk: Risk = Risk()
    waterline_percent: Percents = Percents(cpu=90, memory=90)
    threshold_percent: Percents = Percents(cpu=60, memory=65)


class Hot(Section):
    threshold_percent: Percents = Percents(cpu=65, memory=90)
    window: Duration = "10m"
    strict: bool = Field(default=False, strict=True)

    @property
    def window_seconds(self) -> float:
        return parse_duration(self.window)


class Moves(Section):
    per_workload: Count = 1
    per_node: Count = 2
    per_cluster: Count = 10


class NodeOverride(Section):
    """The part of a policy that a node's annotation may set."""

    mode: Literal["observe", "enforce"] = "observe"
    lending: Lending = Lending()
    hot: Hot = Hot()

    @property
    def enforcing(self) -> bool:
        return self.mode == "enforce"


class Policy(NodeOverride):
    node_selector: LabelSelector = LabelSelector()
    namespace_selector: LabelSelector | None = None
    precedence: int = Field(default=0, strict=True)
    moves: Moves = Moves()

    def selects_namespace(self, labels: Labels) -> bool:
        return self.namespace_selector is not None and self.namespace_selector.matches(labels)
