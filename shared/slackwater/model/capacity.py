"""What a node can lend, and why."""

from typing import Literal

from slackwater.model.resources import Amounts
from slackwater.model.schema import NodeName, Record, UnixTime, Versioned


class Use(Record):
    online: Amounts
    batch: Amounts


class Terms(Record):
    """lendable = ceiling - system - online_pods - unmeasured_pods - exclusive_cores, and at least zero."""

    ceiling: Amounts
    system: Amounts
    online_pods: Amounts
    unmeasured_pods: Amounts
    exclusive_cores: Amounts

    @property
    def forecast(self) -> Amounts:
        return self.system + self.online_pods + self.unmeasured_pods + self.exclusive_cores


class Capacity(Versioned):
    node: NodeName
    time: UnixTime
    expires: UnixTime
    """No new batch pod goes to the node after this, unless a newer message came."""
    mode: Literal["observe", "enforce"]
    method: Literal["threshold"]
    reason: str

    allocatable: Amounts
    requested: Amounts
    lendable: Amounts
    """The whole pool, including what is lent already."""
    lent: Amounts

    lacks: dict[str, str] = {}
    """Each capability that the node's enforcer does not have, with why."""

    # None while the node's usage is unknown.
    used: Use | None
    forecast: Amounts | None
    terms: Terms | None
