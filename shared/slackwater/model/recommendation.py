"""The sizes that a workload's containers should request."""

from pydantic import AwareDatetime

from slackwater.model.pod import Workload
from slackwater.model.resources import Amounts
from slackwater.model.schema import Record, Versioned


class Sizes(Record):
    requests: Amounts


class Evidence(Record):
    window_hours: int
    observed_hours: float
    cpu_p95_millicores: int | None
    memory_peak_bytes: int | None
    oom_kills: int


class ContainerRecommendation(Record):
    name: str
    current: Sizes
    recommended: Sizes | None
    """None when there is not enough data."""
    reason: str
    evidence: Evidence


class Recommendation(Versioned):
    namespace: str
    kind: str
    name: str
    replicas: int
    computed_at: AwareDatetime
    containers: list[ContainerRecommendation]
    saving: Amounts
    """Over all replicas; negative where the workload should request more."""

    @property
    def workload(self) -> Workload:
        return Workload(self.namespace, self.kind, self.name)
