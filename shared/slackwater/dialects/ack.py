"""Alibaba Cloud's legacy keys. Current ACK speaks Koordinator's dialect."""

from slackwater.dialects.dialect import Dialect
from slackwater.dialects.fields import Fields
from slackwater.dialects.koordinator import burst_annotation, memory_annotation
from slackwater.model.resources import BATCH_CPU, BATCH_MEMORY
from slackwater.model.schema import Json
from slackwater.model.section import overlay


def _memory_annotation(fields: Fields) -> Json:
    return overlay(memory_annotation(fields), {"memory": {"throttlingFrom": "zero"}})


ACK = Dialect(
    ignored_annotations=("cpuset-scheduler", "cpu-policy"),
    class_label="alibabacloud.com/qos",
    class_annotation="alibabacloud.com/qosClass",
    batch_resources={"alibabacloud.com/reclaimed-cpu": BATCH_CPU, "alibabacloud.com/reclaimed-memory": BATCH_MEMORY},
    annotations={"alibabacloud.com/cpuBurst": burst_annotation, "alibabacloud.com/memoryQOS": _memory_annotation},
)
