"""Keeps each node's capacity message and status current."""

import asyncio
import logging
import time
from collections import defaultdict
from typing import NoReturn

from slackwater.bus.channels import CAPACITY, USAGE
from slackwater.bus.client import Bus
from slackwater.bus.decisions import Decisions
from slackwater.forecaster.advertising import DAMPING, status_patch
from slackwater.forecaster.lending import RecentUse, capacity_of
from slackwater.kube.client import Kube, KubeError, path_of
from slackwater.kube.paths import NODES
from slackwater.kube.taints import set_our_taints
from slackwater.kube.view import View
from slackwater.model.capacity import Capacity
from slackwater.model.decision import Decision, Kind
from slackwater.model.load import Load
from slackwater.model.node import Node
from slackwater.model.pod import Pod
from slackwater.model.usage import REPORT_INTERVAL_SECONDS, UsageReport
from slackwater.placement.cluster import Cluster
from slackwater.runtime.clock import every
from slackwater.runtime.leadership import Leadership
from slackwater.runtime.tasks import run_together

log = logging.getLogger(__name__)

_PASS_SECONDS = 0.5
_REFRESH_SECONDS = 1.5 * REPORT_INTERVAL_SECONDS
_FIRST_REPORT_SECONDS = 2.5 * REPORT_INTERVAL_SECONDS
_NODES_AT_A_TIME = 16


class Lender:
    def __init__(self, kube: Kube, bus: Bus, decisions: Decisions, view: View, leadership: Leadership) -> None:
        self.cluster = Cluster()
        self._kube = kube
        self._bus = bus
        self._decisions = decisions
        self._view = view
        self._leadership = leadership
        self._policies = view.follow_policies()
        self._recent: defaultdict[str, RecentUse] = defaultdict(RecentUse)
        self._announced: dict[str, Capacity] = {}
        self._changed: set[str] = set()
        view.follow_nodes().on_change(self._on_node)
        view.follow_pods().on_change(self._on_pod)

    async def run(self) -> NoReturn:
        await self._view.synced()
        await run_together(self._bus.subscribe(USAGE, self._on_report), self._lend())

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        self.cluster.change_node(old, new)
        if new:
            self._changed.add(new.name)
        elif old:
            self._recent.pop(old.name, None)
            self._announced.pop(old.name, None)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        self.cluster.change_pod(old, new)
        self._changed.update(pod.node for pod in (old, new) if pod and pod.node)

    def _on_report(self, report: UsageReport) -> None:
        if report.node in self.cluster.nodes and (load := Load.of(report, time.time())):
            self.cluster.record_load(report.node, load)
            self._recent[report.node].add(load)
            self._changed.add(report.node)

    async def _lend(self) -> None:
        started = time.time()
        async for now in every(_PASS_SECONDS):
            if self._view.problem():
                continue
            changed, self._changed = self._changed, set()
            # A new leader has heard from no node yet. That is no reason to take every pool back.
            is_listening = now < started + _FIRST_REPORT_SECONDS
            due = [
                node.name
                for node, tenancy in self.cluster
                if (tenancy.load or not is_listening)
                and (node.name in changed or not tenancy.capacity or now > tenancy.capacity.time + _REFRESH_SECONDS)
            ]
            for start in range(0, len(due), _NODES_AT_A_TIME):
                await asyncio.gather(*map(self._update, due[start : start + _NODES_AT_A_TIME]))

    async def _update(self, name: str) -> None:
        if (node := self.cluster.nodes.get(name)) is None:
            return
        self._leadership.check()
        policy, tenancy = self._policies.for_node(node), self.cluster.tenancy(name)
        capacity = tenancy.capacity = capacity_of(node, tenancy, self._recent[name].mean(), policy, time.time())
        self._bus.post(CAPACITY, capacity)
        try:
            if patch := status_patch(node, capacity.lendable, capacity.lent, enforcing=policy.enforcing):
                await self._kube.patch(path_of(NODES, name=name, subresource="status"), patch)
            # A silent agent cannot lift its taints. But if we are the ones who cannot hear, it is not silent.
            load = tenancy.fresh_load(capacity.time)
            if node.our_taints and (load is None or load.cannot_enforce) and not self._bus.problem():
                await set_our_taints(self._kube, name, frozenset())
        except KubeError as error:
            log.warning("cannot update a node: %s", error)
            return
        self._announce(capacity, tenancy.load)

    def _announce(self, capacity: Capacity, load: Load | None) -> None:
        last = self._announced.get(capacity.node)
        is_alike = last and last.mode == capacity.mode and (last.terms is None) == (capacity.terms is None)
        if last and is_alike and capacity.lendable.near(last.lendable, DAMPING):
            return
        self._announced[capacity.node] = capacity
        self._decisions.publish(
            Decision(
                Kind.CAPACITY,
                capacity.reason,
                applied=capacity.mode == "enforce",
                node=capacity.node,
                figures={"lendable": capacity.lendable, "lent": capacity.lent, "terms": capacity.terms},
                measured_at=load.time if load else None,
            )
        )
