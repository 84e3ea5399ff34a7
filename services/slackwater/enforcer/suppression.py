"""How much CPU the batch pods of a node may use."""

from collections.abc import Mapping, Sequence

from slackwater.model.decision import Decision, Kind
from slackwater.model.load import Load
from slackwater.model.node import Node
from slackwater.model.pod import Pod
from slackwater.model.policy import Policy
from slackwater.model.resources import BATCH_CPU, CPU, Amounts, cores

LEAST_MILLICORES = 10
"""The kernel's smallest quota. A pod that is held to it can still answer a signal."""
_GROWTH_PER_SECOND = 0.1
_DEAD_BAND = 0.01
_ANNOUNCE_SECONDS = 10


def room_for_batch(node: Node, load: Load | None, policy: Policy) -> int:
    """The millicores that online load leaves under the waterline. Unknown load leaves none."""
    if load is None:
        return 0
    waterline = policy.lending.waterline_percent.of(Amounts.native(node.capacity))
    return waterline.less(load.online_pods + load.system.at_least(node.reserved)).cpu_millicores


def next_cap(current: int | None, room: int, capacity: int, seconds: float) -> int:
    """Cut at once, give back slowly, and leave alone what is nearly right."""
    if current is None:
        return room
    if room and abs(room - current) < _DEAD_BAND * capacity:
        return current
    return min(room, current + round(_GROWTH_PER_SECOND * capacity * seconds))


def divide(cap: int, pods: Sequence[Pod]) -> dict[str, int]:
    """Each pod's millicores, in proportion to its request. What a pod's limit leaves over goes to the others."""
    shares, weight = {}, sum(map(_weight, pods))
    for pod in sorted(pods, key=lambda pod: (pod.limits.cpu_millicores or float("inf")) / _weight(pod)):
        fair = cap * _weight(pod) // weight
        share = min(fair, pod.limits.cpu_millicores or fair)
        shares[pod.uid] = max(share, LEAST_MILLICORES)
        cap, weight = cap - share, weight - _weight(pod)
    return shares


class Suppression:
    """One node's cap from tick to tick."""

    def __init__(self) -> None:
        self._cap: int | None = None
        self._time = 0.0
        self._announced: tuple[int | None, bool, float] = (None, False, 0.0)

    def step(
        self, node: Node, batch: Sequence[Pod], load: Load | None, policy: Policy, now: float
    ) -> tuple[Mapping[str, int], Decision | None]:
        """Each batch pod's millicores, and a decision if there is something new to tell."""
        room = room_for_batch(node, load, policy)
        self._cap = next_cap(self._cap, room, node.capacity.get(CPU, 0), max(now - self._time, 0))
        self._time = now
        asked = sum(map(_request, batch))
        held_to = self._cap if self._cap < asked else None
        decision = None
        if self._is_news(held_to, policy.enforcing, now):
            self._announced = (held_to, policy.enforcing, now)
            decision = _decision(node, held_to, asked, load, policy)
        return divide(self._cap, batch), decision

    def _is_news(self, held_to: int | None, enforcing: bool, now: float) -> bool:
        last, was_enforcing, time = self._announced
        if abs(now - time) < _ANNOUNCE_SECONDS or held_to is last is None:
            return False
        return held_to is None or last is None or enforcing != was_enforcing or abs(held_to - last) > last / 4


def _request(pod: Pod) -> int:
    return pod.requests.get(BATCH_CPU) or pod.requests.get(CPU, 0)


def _weight(pod: Pod) -> int:
    return max(_request(pod), LEAST_MILLICORES)


def _decision(node: Node, held_to: int | None, asked: int, load: Load | None, policy: Policy) -> Decision:
    waterline = f"the waterline of {policy.lending.waterline_percent.cpu}%"
    if held_to is None:
        reason = f"Batch is no longer held back: there is room for what it requests under {waterline}."
    elif load is None:
        reason = "Batch is held to the least possible, because the node's load cannot be read."
    else:
        online = cores(load.online.cpu_millicores)
        reason = f"Batch is held to {cores(held_to)} of the {cores(asked)} that it requests, "
        reason += f"to stay under {waterline} while online load uses {online}."
    figures = {
        "cap_millicores": held_to,
        "batch_request_millicores": asked,
        "online_millicores": load.online.cpu_millicores if load else None,
    }
    return Decision(
        Kind.THROTTLED, reason, policy.enforcing, node.name, figures=figures, measured_at=load.time if load else None
    )
