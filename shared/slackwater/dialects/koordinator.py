"""Koordinator's keys. Its current batch resource names are ours too."""

from slackwater.dialects.dialect import Dialect
from slackwater.model.resources import BATCH_CPU, BATCH_MEMORY

KOORDINATOR = Dialect(
    class_label="koordinator.sh/qosClass",
    batch_resources={"koordinator.sh/batch-cpu": BATCH_CPU, "koordinator.sh/batch-memory": BATCH_MEMORY},
)
