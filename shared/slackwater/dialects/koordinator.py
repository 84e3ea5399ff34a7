"""Koordinator's keys on pods and nodes. Its current batch resource names are ours too."""

import contextlib

from slackwater.dialects.dialect import Dialect
from slackwater.dialects.fields import Fields
from slackwater.model.errors import InputError
from slackwater.model.quantity import parse_milli, whole
from slackwater.model.resources import BATCH_CPU, BATCH_MEMORY
from slackwater.model.schema import Json
from slackwater.model.selectors import Labels

BURST_FIELDS = ("policy", "cpuBurstPercent", "cfsQuotaBurstPercent", "cfsQuotaBurstPeriodSeconds")
MEMORY_FIELDS = ("minLimitPercent", "lowLimitPercent", "throttlingPercent")


def burst_annotation(fields: Fields) -> Json:
    return {"burst": fields.pick(*BURST_FIELDS)}


def memory_annotation(fields: Fields) -> Json:
    return {"memory": fields.pick(*MEMORY_FIELDS) | {"policy": fields.take("policy") or "default"}}


def disk_limits(fields: Fields) -> list[Json]:
    """Blocks of any other type stay unread."""
    return [
        {"device": block.take("name")}
        | block.section("ioCfg").pick(
            readBPS="readBps", writeBPS="writeBps", readIOPS="readIops", writeIOPS="writeIops"
        )
        for block in fields.sections("blocks")
        if block.peek("type") == "device" and block.take("type")
    ]


def node_bandwidth(annotations: Labels) -> int:
    with contextlib.suppress(InputError):
        return min(max(whole(parse_milli(annotations.get("node.koordinator.sh/network-bandwidth", "0"))), 0), 2**50)
    return 0


KOORDINATOR = Dialect(
    ignored_annotations=(
        "koordinator.sh/eviction-policy",
        "koordinator.sh/cpuQOS",
        "scheduling.koordinator.sh/resource-spec",
    ),
    class_label="koordinator.sh/qosClass",
    batch_resources={"koordinator.sh/batch-cpu": BATCH_CPU, "koordinator.sh/batch-memory": BATCH_MEMORY},
    annotations={
        "koordinator.sh/cpuBurst": burst_annotation,
        "koordinator.sh/memoryQOS": memory_annotation,
        "koordinator.sh/networkQOS": lambda f: f.pick(egressLimit="egress_limit", ingressLimit="ingress_limit"),
        "koordinator.sh/blkioQOS": lambda f: {"disks": disk_limits(f) if f.flag("enable", default=True) else []},
    },
)
