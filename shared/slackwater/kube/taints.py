"""Our taints on a Node. An annotation lists them, so that those of anyone else are never touched."""

from collections.abc import Set

from slackwater.kube.client import Kube, path_of
from slackwater.kube.paths import NODES
from slackwater.model.names import TAINTS_ANNOTATION

_EFFECT = "NoSchedule"


async def set_our_taints(kube: Kube, node: str, keys: Set[str]) -> None:
    """A patch replaces the whole list, so it is refused with a conflict if the Node has changed meanwhile."""
    path = path_of(NODES, name=node)
    found = await kube.get(path)
    had = found["metadata"].get("annotations", {}).get(TAINTS_ANNOTATION, "").split()
    others = [t for t in found["spec"].get("taints", ()) if not (t["key"] in had and t["effect"] == _EFFECT)]
    ours = sorted(keys - {taint["key"] for taint in others if taint["effect"] == _EFFECT})
    taints = others + [{"key": key, "effect": _EFFECT} for key in ours]
    if taints != found["spec"].get("taints", []) or ours != had:
        annotations = {TAINTS_ANNOTATION: " ".join(ours) or None}
        metadata = {"resourceVersion": found["metadata"]["resourceVersion"], "annotations": annotations}
        await kube.patch(path, {"metadata": metadata, "spec": {"taints": taints}})
