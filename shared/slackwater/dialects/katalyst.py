"""Katalyst's keys, which VKE uses."""

from slackwater.dialects.dialect import Dialect
from slackwater.model.pod import QoS
from slackwater.model.resources import BATCH_CPU, BATCH_MEMORY

KATALYST = Dialect(
    class_annotation="katalyst.kubewharf.io/qos_level",
    classes={"system_cores": QoS.SYSTEM, "dedicated_cores": QoS.LSE, "shared_cores": QoS.LS, "reclaimed_cores": QoS.BE},
    batch_resources={
        "resource.katalyst.kubewharf.io/reclaimed_millicpu": BATCH_CPU,
        "resource.katalyst.kubewharf.io/reclaimed_memory": BATCH_MEMORY,
    },
)
