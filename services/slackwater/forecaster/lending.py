"""How much a node can lend."""

import collections
from collections.abc import Iterable

from slackwater.model.capacity import Capacity, Terms, Use
from slackwater.model.load import STALE_AFTER_SECONDS, Load
from slackwater.model.node import Node
from slackwater.model.pod import Pod, QoS
from slackwater.model.policy import Policy
from slackwater.model.resources import NOTHING, Amounts
from slackwater.placement.cluster import Tenancy

_AVERAGED_SECONDS = 300


class RecentUse:
    """A node's online use over the last five minutes, so that a short lull is not lent out."""

    def __init__(self) -> None:
        self._samples: collections.deque[tuple[float, Amounts]] = collections.deque()

    def add(self, load: Load) -> None:
        self._samples.append((load.time, load.online_pods))
        while self._samples[0][0] <= load.time - _AVERAGED_SECONDS:
            self._samples.popleft()

    def mean(self) -> Amounts:
        return Amounts.total(use for _, use in self._samples) * (1 / max(len(self._samples), 1))


def capacity_of(node: Node, tenancy: Tenancy, recent_mean: Amounts, policy: Policy, now: float) -> Capacity:
    load = tenancy.fresh_load(now)
    terms = threshold_terms(node, tenancy.pods.values(), load, recent_mean, policy) if load else None
    if load is None or terms is None:
        lendable, reason = NOTHING, "Nothing is lent: the node has sent no recent usage. Is its collector running?"
    elif load.cannot_enforce:
        lendable, reason = NOTHING, f"Nothing is lent, because batch could not be held back: {load.cannot_enforce}."
    else:
        lendable, percent = terms.ceiling.less(terms.forecast), policy.lending.threshold_percent
        reason = (
            f"{lendable} can be lent: what online use of {terms.forecast} leaves "
            f"under {percent.cpu}% of the node's CPU and {percent.memory}% of its memory."
        )
    return Capacity(
        node=node.name,
        time=now,
        expires=load.expires if load else now + STALE_AFTER_SECONDS,
        mode=policy.mode,
        method="threshold",
        reason=reason,
        allocatable=Amounts.native(node.allocatable),
        requested=Amounts.native(tenancy.requested),
        lendable=lendable,
        lent=tenancy.lent,
        lacks=dict(load.lacks) if load else {},
        used=Use(online=load.online, batch=load.batch) if load else None,
        forecast=terms.forecast if terms else None,
        terms=terms,
    )


def threshold_terms(node: Node, pods: Iterable[Pod], load: Load, recent_mean: Amounts, policy: Policy) -> Terms:
    unmeasured = exclusive = NOTHING
    for pod in pods:
        if pod.is_batch:
            continue
        unused = Amounts.native(pod.requests).less(load.used_by(pod))
        if not load.shows(pod):
            unmeasured += unused
        elif pod.qos is QoS.LSE:
            exclusive += Amounts(cpu_millicores=unused.cpu_millicores)
    return Terms(
        ceiling=policy.lending.threshold_percent.of(Amounts.native(node.capacity)),
        system=load.system.at_least(node.reserved),
        online_pods=load.online_pods.at_least(recent_mean),
        unmeasured_pods=unmeasured,
        exclusive_cores=exclusive,
    )
