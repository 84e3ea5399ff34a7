"""The pods that wait for a node, and the room booked for those whose binding is under way."""

import dataclasses
import math

from slackwater.model.names import SCHEDULER_NAME
from slackwater.model.pod import Pod
from slackwater.placement.cluster import Cluster

_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 8.0


@dataclasses.dataclass(slots=True)
class _Waiting:
    pod: Pod
    booked: Pod | None = None
    not_before: float = 0.0
    pause: float = _FIRST_PAUSE_SECONDS
    refusal: str | None = None
    """What the pod's status says now."""


class Queue:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._waiting: dict[str, _Waiting] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def change_pod(self, old: Pod | None, new: Pod | None) -> None:
        """A booking lasts until the API server shows the pod bound or gone: older versions may still arrive."""
        is_ours = new and new.scheduler_name == SCHEDULER_NAME and not (new.node or new.gated or new.terminating)
        if old and not (new and is_ours and new.uid == old.uid):
            self._release(self._waiting.pop(old.uid, None))
        self._cluster.change_pod(old, new)
        if new and is_ours:
            self._waiting.setdefault(new.uid, _Waiting(new)).pod = new

    def due(self, now: float) -> list[Pod]:
        """Online pods first, since batch yields whatever its priority; then by priority and age."""
        pods = [each.pod for each in self._waiting.values() if each.not_before <= now]
        return sorted(pods, key=lambda pod: (pod.is_batch, -pod.priority, pod.created))

    def is_waiting(self, pod: Pod) -> bool:
        return pod.uid in self._waiting

    def book(self, pod: Pod, node: str) -> None:
        waiting = self._waiting[pod.uid]
        waiting.booked, waiting.not_before = dataclasses.replace(pod, node=node), math.inf
        self._cluster.change_pod(None, waiting.booked)

    def refuse(self, pod: Pod, reason: str) -> bool:
        """Whether the reason is new. The pod is held until `retry`, so that its status is not written after a bind."""
        waiting = self._waiting[pod.uid]
        is_new = waiting.refusal != reason
        waiting.refusal, waiting.not_before = reason, math.inf
        return is_new

    def retry(self, pod: Pod, now: float, *, after_failure: bool = False) -> None:
        """Frees any room booked for the pod, and queues it again after a pause. Safe to repeat."""
        if waiting := self._waiting.get(pod.uid):
            self._release(waiting)
            waiting.not_before = now + waiting.pause
            waiting.pause = min(2 * waiting.pause, _LONGEST_PAUSE_SECONDS)
            if after_failure:
                waiting.refusal = None

    def _release(self, waiting: _Waiting | None) -> None:
        if waiting and waiting.booked:
            self._cluster.change_pod(waiting.booked, None)
            waiting.booked = None
