"""Decides serially, and binds concurrently."""

import asyncio
import logging
import time
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NoReturn

from prometheus_client import Gauge

from slackwater.bus.channels import CAPACITY, USAGE
from slackwater.bus.client import Bus
from slackwater.bus.decisions import Decisions
from slackwater.kube.client import Kube, KubeError, path_of
from slackwater.kube.paths import PODS
from slackwater.kube.view import View
from slackwater.model.decision import Decision, Kind
from slackwater.model.load import Load
from slackwater.model.pod import Pod
from slackwater.model.usage import UsageReport
from slackwater.placement.choice import Placement, place
from slackwater.placement.cluster import Cluster
from slackwater.runtime.clock import Backoff, wait_at_most
from slackwater.runtime.leadership import Leadership
from slackwater.runtime.tasks import run_together
from slackwater.scheduler.queue import Queue

log = logging.getLogger(__name__)

_WAITING = Gauge("slackwater_scheduler_waiting_pods", "Pods that wait for a node.")
_WRITERS = 16
_IDLE_SECONDS = 0.25


class Binder:
    def __init__(self, kube: Kube, bus: Bus, view: View, leadership: Leadership) -> None:
        self._kube = kube
        self._bus = bus
        self._decisions = Decisions(bus, "scheduler")
        self._view = view
        self._leadership = leadership
        self._cluster = Cluster()
        self._queue = Queue(self._cluster)
        self._outcomes: asyncio.Queue[tuple[Pod, Placement]] = asyncio.Queue(_WRITERS)
        self._has_news = asyncio.Event()
        self._policies = view.follow_policies()
        view.follow_nodes().on_change(self._cluster.change_node)
        view.follow_pods().on_change(self._on_pod)

    async def run(self) -> NoReturn:
        await self._view.synced()
        await run_together(
            self._bus.subscribe(USAGE, self._on_report),
            self._bus.subscribe(CAPACITY, self._cluster.record_capacity),
            self._decide(),
            *(self._write() for _ in range(_WRITERS)),
        )

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        self._queue.change_pod(old, new)
        if new and self._queue.is_waiting(new):
            self._has_news.set()

    def _on_report(self, report: UsageReport) -> None:
        self._cluster.record_load(report.node, Load.of(report, time.time()))

    async def _decide(self) -> NoReturn:
        while True:
            await wait_at_most(_IDLE_SECONDS, self._has_news)
            _WAITING.set(len(self._queue))
            # A pass is cut short so that a new online pod does not wait behind a long line of batch pods.
            deadline = time.monotonic() + _IDLE_SECONDS
            for pod in self._queue.due(time.time()):
                if self._view.problem():
                    break
                if time.monotonic() > deadline:
                    self._has_news.set()
                    break
                if self._queue.is_waiting(pod):
                    await self._place(pod)

    async def _place(self, pod: Pod) -> None:
        placement = place(pod, self._cluster, self._policies, time.time())
        if placement.node:
            self._queue.book(pod, placement.node)
            await self._outcomes.put((pod, placement))
        elif self._queue.refuse(pod, placement.reason):
            await self._outcomes.put((pod, placement))
        else:
            self._queue.retry(pod, time.time())
        await asyncio.sleep(0)

    async def _write(self) -> NoReturn:
        while True:
            pod, placement = await self._outcomes.get()
            try:
                await (self._bind(pod, placement) if placement.node else self._mark_unschedulable(pod, placement))
            except KubeError as error:
                log.warning("cannot schedule %s: %s", pod.key, error)
                self._queue.retry(pod, time.time(), after_failure=True)

    async def _bind(self, pod: Pod, placement: Placement) -> None:
        """While it is unknown whether the binding took, the room stays booked and the same binding is tried again."""
        binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"kind": "Node", "name": placement.node}}
        backoff, may_have_taken = Backoff(), False
        while True:
            self._leadership.check()
            try:
                await self._kube.create(path_of(PODS, pod.namespace, pod.name, "binding"), binding)
                break
            except KubeError as error:
                if error.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    # It is bound or gone, and the watch will end the booking.
                    if may_have_taken and pod.uid in self._cluster.tenancy(placement.node or "").pods:
                        break
                    return
                if not (error.outcome_unknown or may_have_taken) or "admission webhook" in str(error):
                    raise
                log.warning("cannot bind %s yet: %s", pod.key, error)
                may_have_taken = True
            await backoff.pause()
        self._publish(Kind.PLACED, pod, placement)

    async def _mark_unschedulable(self, pod: Pod, placement: Placement) -> None:
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": placement.reason,
            "lastTransitionTime": datetime.fromtimestamp(pod.created, UTC).isoformat(timespec="seconds"),
        }
        patch = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
        if self._queue.is_waiting(pod):
            self._leadership.check()
            await self._kube.patch(path_of(PODS, pod.namespace, pod.name, "status"), patch)
            self._publish(Kind.UNSCHEDULABLE, pod, placement)
            self._queue.retry(pod, time.time())

    def _publish(self, kind: Kind, pod: Pod, placement: Placement) -> None:
        figures = {"batch": pod.is_batch, "refused_nodes": placement.refusals}
        self._decisions.publish(
            Decision(
                kind, placement.reason, True, placement.node, pod, figures=figures, measured_at=placement.measured_at
            )
        )
