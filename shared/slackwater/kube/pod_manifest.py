"""The fields of a Pod that Slackwater reads, as the API server spells them."""

from pydantic import Field

from slackwater.kube.fields import Metadata, Quantities
from slackwater.model.constraints import PodAffinityTerm, Toleration
from slackwater.model.names import DEFAULT_SCHEDULER_NAME
from slackwater.model.schema import Json, Manifest
from slackwater.model.selectors import NodeSelectorTerm

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Requirements(Manifest):
    requests: Quantities = {}
    limits: Quantities = {}


class Port(Manifest):
    host_ip: str = Field(default="", alias="hostIP")
    host_port: int = 0
    protocol: str = "TCP"


class ContainerSpec(Manifest):
    name: str
    resources: Requirements = Requirements()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        """For an init container: whether it keeps running beside the others."""
        return self.restart_policy == "Always"


class NodeSelector(Manifest):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class NodeAffinity(Manifest):
    required: NodeSelector | None = Field(default=None, alias=_REQUIRED)


class PodAffinity(Manifest):
    required: tuple[PodAffinityTerm, ...] = Field(default=(), alias=_REQUIRED)


class Affinity(Manifest):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Manifest):
    when_unsatisfiable: str


class PodSpec(Manifest):
    containers: tuple[ContainerSpec, ...]
    init_containers: tuple[ContainerSpec, ...] = ()
    resources: Requirements | None = None
    overhead: Quantities = {}
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER_NAME
    priority: int = 0
    priority_class_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    scheduling_gates: tuple[Json, ...] = ()
    resource_claims: tuple[Json, ...] = ()
    volumes: tuple[Json, ...] = ()

    @property
    def lasting_containers(self) -> tuple[ContainerSpec, ...]:
        return (*(each for each in self.init_containers if each.is_sidecar), *self.containers)


class Termination(Manifest):
    reason: str = ""
    container_id: str = Field(default="", alias="containerID")


class ContainerState(Manifest):
    terminated: Termination | None = None


class ContainerStatus(Manifest):
    name: str
    container_id: str = Field(default="", alias="containerID")
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    resources: Requirements | None = None
    allocated_resources: Quantities = {}


class Condition(Manifest):
    type: str
    status: str = ""
    reason: str = ""


class PodStatus(Manifest):
    phase: str = "Pending"
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    def by_container(self) -> dict[str, ContainerStatus]:
        return {each.name: each for each in (*self.init_container_statuses, *self.container_statuses)}


class PodManifest(Manifest):
    metadata: Metadata
    spec: PodSpec
    status: PodStatus = PodStatus()
