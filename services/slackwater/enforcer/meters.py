"""Rates, from one reading of the node to the next."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from slackwater.cgroups.counters import cpu_seconds, node_cpu_seconds, thread_waits
from slackwater.cgroups.tree import Cgroup
from slackwater.enforcer.host import Tenant
from slackwater.runtime.kernel_files import Read, read_text

_NODE, _ALL_PODS = "node", "kubepods"


@dataclass(frozen=True, slots=True)
class CpuUse:
    """In millicores. A pod that is new since the last reading is left out."""

    node: int
    all_pods: int
    by_pod: Mapping[str, int]


class CpuMeter:
    def __init__(self, proc: Path, read: Read = read_text) -> None:
        self._read = read
        self._proc = proc
        self._totals: Mapping[str, float | None] = {}
        self._time = 0.0

    @property
    def is_primed(self) -> bool:
        return bool(self._totals)

    def read(self, top: Cgroup, tenants: Sequence[Tenant]) -> CpuUse | None:
        """None if the node's use is unknown."""
        before, since, self._time = self._totals, self._time, time.monotonic()
        self._totals = {_NODE: node_cpu_seconds(self._proc), _ALL_PODS: cpu_seconds(top, self._read)} | {
            tenant.pod.uid: cpu_seconds(tenant.cgroup, self._read) for tenant in tenants
        }
        used = {
            key: round(1000 * max(total - earlier, 0) / (self._time - since))
            for key, total in self._totals.items()
            if total is not None and (earlier := before.get(key)) is not None
        }
        return CpuUse(used.pop(_NODE), used.pop(_ALL_PODS), used) if {_NODE, _ALL_PODS} <= used.keys() else None


@dataclass(slots=True)
class Waits:
    """A container's totals since it was first read."""

    seconds: float = 0.0
    turns: float = 0.0
    latest: tuple[float, float] = (0.0, 0.0)
    """The same two, since the reading before."""
    threads: Mapping[str, tuple[float, int]] = field(default_factory=dict)


class WaitMeter:
    """Reading every thread is dear, so this is asked only by a scrape, or to size the shared pool."""

    def __init__(self, proc: Path) -> None:
        self.containers: dict[tuple[str, str], Waits] = {}
        """By pod UID and container name."""
        self._proc = proc
        self._time = 0.0

    def read(self, tenants: Sequence[Tenant]) -> None:
        if time.monotonic() - self._time < 2:
            return
        known, self.containers, self._time = self.containers, {}, time.monotonic()
        for tenant in tenants:
            for cgroup, container in tenant.children.items():
                if container:
                    key = (tenant.pod.uid, container.name)
                    self.containers[key] = waits = known.get(key) or Waits()
                    threads, scale = thread_waits(cgroup, self._proc)
                    both = [(now, waits.threads[thread]) for thread, now in threads.items() if thread in waits.threads]
                    seconds, turns = (scale * sum(max(now[i] - then[i], 0) for now, then in both) for i in (0, 1))
                    waits.seconds, waits.turns = waits.seconds + seconds, waits.turns + turns
                    waits.latest, waits.threads = (seconds, turns), threads

    def micros_per_turn(self, pods: frozenset[str]) -> float | None:
        latest = [waits.latest for (uid, _), waits in self.containers.items() if uid in pods]
        turns = sum(turns for _, turns in latest)
        return 1e6 * sum(seconds for seconds, _ in latest) / turns if turns else None
