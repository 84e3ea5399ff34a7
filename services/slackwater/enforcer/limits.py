"""What the cgroups of a batch pod should hold. The kubelet sets no limit for batch resources."""

from collections.abc import Mapping

from slackwater.cgroups.knobs import Knob
from slackwater.model.pod import Container, Pod

Settings = Mapping[Knob, int]


def pod_settings(pod: Pod, cap_millicores: int) -> Settings:
    """Its weight is the least there is, so that a large request cannot lift it above the online pods beside it."""
    settings = {Knob.CPU_WEIGHT: 0, Knob.CPU_LIMIT: cap_millicores}
    if pod.limits.memory_bytes:
        settings[Knob.MEMORY_LIMIT] = pod.limits.memory_bytes
    return settings


def container_settings(container: Container, cap_millicores: int) -> Settings:
    settings = {Knob.CPU_WEIGHT: container.requests.cpu_millicores}
    if container.limits.cpu_millicores:
        # cgroup v1 refuses a pod's quota below that of one of its containers.
        settings[Knob.CPU_LIMIT] = min(container.limits.cpu_millicores, cap_millicores)
    if container.limits.memory_bytes:
        settings[Knob.MEMORY_LIMIT] = container.limits.memory_bytes
    return settings
