"""Where a pod may run."""

from dataclasses import dataclass, field

from slackwater.model.schema import Manifest
from slackwater.model.selectors import Labels, LabelSelector, NodeSelectorTerm

_EVERY_ADDRESS = ("", "0.0.0.0")


class Taint(Manifest):
    key: str
    value: str = ""
    effect: str


class Toleration(Manifest):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


class PodAffinityTerm(Manifest):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


@dataclass(frozen=True, slots=True)
class HostPort:
    address: str
    protocol: str
    port: int

    def conflicts_with(self, other: "HostPort") -> bool:
        overlap = self.address == other.address or self.address in _EVERY_ADDRESS or other.address in _EVERY_ADDRESS
        return overlap and (self.protocol, self.port) == (other.protocol, other.port)


@dataclass(frozen=True, slots=True)
class Constraints:
    node_selector: Labels = field(default_factory=dict)
    node_affinity: tuple[NodeSelectorTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    anti_affinity: tuple[PodAffinityTerm, ...] = ()
    unsupported: tuple[str, ...] = ()
    """Hard constraints of the pod that placement cannot judge, in words."""

    def tolerate(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)
