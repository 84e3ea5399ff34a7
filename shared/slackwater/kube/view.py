"""What a service sees of the cluster."""

import logging
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from prometheus_client import Counter

from slackwater.kube import paths
from slackwater.kube.client import Kube
from slackwater.kube.mirror import Mirror
from slackwater.kube.nodes import parse_namespace, parse_node
from slackwater.kube.pods import parse_pod
from slackwater.model.node import Namespace, Node
from slackwater.model.pod import Pod
from slackwater.model.resolver import Resolver
from slackwater.model.schema import Json
from slackwater.runtime.tasks import run_together

log = logging.getLogger(__name__)

_POLICY_FAULTS = Counter("slackwater_policy_faults", "Invalid policies and policy annotations that were seen.")
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"

T = TypeVar("T")


class View:
    """A set of mirrors. Ask for each before `run`."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._mirrors: list[Mirror[Any]] = []

    def follow(self, path: str, parse: Callable[[Json], T], *, fields: str = "") -> Mirror[T]:
        mirror = Mirror(self._kube, path, parse, fields=fields)
        self._mirrors.append(mirror)
        return mirror

    def follow_pods(self, fields: str = "") -> Mirror[Pod]:
        """A pod that has finished holds nothing, so it is left out."""
        return self.follow(paths.PODS, parse_pod, fields=f"{_UNFINISHED},{fields}".rstrip(","))

    def follow_nodes(self, fields: str = "") -> Mirror[Node]:
        return self.follow(paths.NODES, parse_node, fields=fields)

    def follow_namespaces(self) -> Mirror[Namespace]:
        return self.follow(paths.NAMESPACES, parse_namespace)

    def follow_policies(self) -> Resolver:
        resolver = Resolver(_report_fault)

        def changed(old: tuple[str, Json] | None, new: tuple[str, Json] | None) -> None:
            if new:
                resolver.put(*new)
            elif old:
                resolver.remove(old[0])

        self.follow(paths.POLICIES, lambda item: (item["metadata"]["name"], item.get("spec", {}))).on_change(changed)
        return resolver

    def problem(self) -> str | None:
        """Why nothing should be decided now, if that is so."""
        return next((problem for mirror in self._mirrors if (problem := mirror.problem())), None)

    async def synced(self) -> None:
        for mirror in self._mirrors:
            await mirror.synced.wait()

    async def run(self) -> NoReturn:
        await run_together(*(mirror.run() for mirror in self._mirrors))


def _report_fault(fault: str) -> None:
    _POLICY_FAULTS.inc()
    log.error("%s", fault)
