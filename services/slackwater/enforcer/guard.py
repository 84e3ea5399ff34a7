"""One tick of protection: measure the node, decide, and write the cgroups."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from prometheus_client import Gauge

from slackwater.cgroups.counters import cpu_seconds, node_cpu_seconds
from slackwater.cgroups.knobs import Knob, Write, file_of, spell
from slackwater.cgroups.tree import Cgroup, Kubepods, NoKubepodsError, containers_of
from slackwater.cgroups.writer import Failure, Writer
from slackwater.enforcer.limits import container_settings, pod_settings
from slackwater.enforcer.state import Assignment
from slackwater.enforcer.suppression import Suppression
from slackwater.model.decision import Decision, Kind
from slackwater.model.load import Load
from slackwater.model.pod import Pod
from slackwater.model.resources import Amounts

log = logging.getLogger(__name__)

_UNAPPLIED = Gauge(
    "slackwater_enforcer_unapplied_settings", "Cgroup settings that the kernel refused in the last tick."
)


class Guard:
    def __init__(self, cgroup_root: Path, proc: Path, writer: Writer) -> None:
        self.problem: str | None = "its enforcer is starting"
        """Why this node cannot hold batch back, if it cannot."""
        self._cgroup_root = cgroup_root
        self._proc = proc
        self._writer = writer
        self._suppression = Suppression()
        self._totals: Mapping[Cgroup | None, float | None] = {}
        self._measured = 0.0

    def tick(self, assignment: Assignment, now: float) -> list[Decision]:
        try:
            kubepods = Kubepods.find(self._cgroup_root)
        except NoKubepodsError as error:
            self.problem = str(error)
            return []
        self.problem = _why_not_writable(kubepods.top)
        cgroups = kubepods.pods()
        batch = {cgroups[pod.cgroup_uid]: pod for pod in assignment.batch if pod.cgroup_uid in cgroups}
        is_first = not self._totals
        load = self._measure(kubepods.top, list(batch), now)
        if is_first:  # a rate takes two readings; until then, what the last process wrote stands
            return []

        caps, decision = self._suppression.step(assignment.node, list(batch.values()), load, assignment.policy, now)
        enforced = batch if assignment.policy.enforcing else {}
        wanted = {write: pod for cgroup, pod in enforced.items() for write in _writes(cgroup, pod, caps[pod.uid])}
        failures = self._writer.apply(wanted)
        _UNAPPLIED.set(len(failures))
        return [*filter(None, [decision]), *_reports(failures, wanted, assignment.node.name)]

    def _measure(self, top: Cgroup, batch: list[Cgroup], now: float) -> Load | None:
        """CPU only. Whatever is not known to be batch counts as online."""
        before, since = self._totals, self._measured
        self._totals = {None: node_cpu_seconds(self._proc)} | {each: cpu_seconds(each) for each in (top, *batch)}
        self._measured = time.monotonic()

        def used(key: Cgroup | None) -> Amounts | None:
            earlier, later = before.get(key), self._totals[key]
            if earlier is None or later is None:
                return None
            return Amounts(round(1000 * max(later - earlier, 0) / (self._measured - since)))

        node, pods = used(None), used(top)
        if node is None or pods is None:
            return None
        by_batch = Amounts.total(filter(None, map(used, batch)))
        return Load(now, system=node.less(pods), online_pods=pods.less(by_batch), batch=by_batch)


def _why_not_writable(top: Cgroup) -> str | None:
    for knob in Knob:
        if not os.access(file_of(top, knob), os.W_OK):
            return f"{file_of(top, knob)} is missing or read-only"
    return None


def _writes(cgroup: Cgroup, pod: Pod, cap: int) -> Iterator[Write]:
    yield from (spell(cgroup, *setting) for setting in pod_settings(pod, cap).items())
    running = containers_of(cgroup)
    for container in pod.containers:
        if found := running.get(container.runtime_id or ""):
            yield from (spell(found, *setting) for setting in container_settings(container, cap).items())


def _reports(failures: list[Failure], wanted: Mapping[Write, Pod], node: str) -> Iterator[Decision]:
    faults: dict[str, tuple[Pod, set[str]]] = {}
    for failure in failures:
        log.warning("cannot write %s: %s", failure.write.file, failure.cause)
        if pod := wanted.get(failure.write):
            faults.setdefault(pod.uid, (pod, set()))[1].add(f"{os.path.basename(failure.write.file)} ({failure.cause})")
    for pod, causes in faults.values():
        yield Decision(
            Kind.SKIPPED, f"The pod's limits are not all in force: {', '.join(sorted(causes))}.", False, node, pod
        )
