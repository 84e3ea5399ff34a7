"""Alibaba Cloud's legacy keys. Current ACK speaks Koordinator's dialect."""

from slackwater.dialects.dialect import Dialect
from slackwater.model.resources import BATCH_CPU, BATCH_MEMORY

ACK = Dialect(
    class_label="alibabacloud.com/qos",
    class_annotation="alibabacloud.com/qosClass",
    batch_resources={"alibabacloud.com/reclaimed-cpu": BATCH_CPU, "alibabacloud.com/reclaimed-memory": BATCH_MEMORY},
)
