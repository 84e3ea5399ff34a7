"""What a Node's status should say of its batch pool."""

from slackwater.model.names import LENDING_ANNOTATION
from slackwater.model.node import Node
from slackwater.model.resources import BATCH_CPU, BATCH_MEMORY, BATCH_NAMES, NOTHING, Amounts
from slackwater.model.schema import Json

DAMPING = 0.1
"""A smaller change is not written, so that many nodes do not flood the API server."""


def status_patch(node: Node, lendable: Amounts, lent: Amounts, *, enforcing: bool) -> Json | None:
    """None if the live Node is near enough. Never less than its pods hold: a restarted kubelet would kill them."""
    if not enforcing:
        if not node.lends_through_us:
            return None
        if lent == NOTHING:
            return _patch(None, dict.fromkeys(BATCH_NAMES))
        lendable = NOTHING
    wanted = lendable.at_least(lent)
    if node.lends_through_us and _is_near_enough(node, wanted, lent):
        return None
    return _patch("true", {BATCH_CPU: str(wanted.cpu_millicores), BATCH_MEMORY: str(wanted.memory_bytes)})


def _is_near_enough(node: Node, wanted: Amounts, lent: Amounts) -> bool:
    live = Amounts.batch(node.allocatable)
    if live != Amounts.batch(node.capacity):
        return False
    # Where lending has stopped, any leeway would be room that another scheduler could fill.
    return live == wanted if wanted == lent else lent.fits_in(live) and wanted.near(live, DAMPING)


def _patch(annotation: str | None, amounts: Json) -> Json:
    """The kubelet derives `allocatable` from `capacity`, but only at its next update."""
    return {
        "metadata": {"annotations": {LENDING_ANNOTATION: annotation}},
        "status": {"capacity": amounts, "allocatable": amounts},
    }
