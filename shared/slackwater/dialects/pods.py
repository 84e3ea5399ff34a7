"""A pod's class and resource names, in whichever dialect it gives them."""

from slackwater.dialects.ack import ACK
from slackwater.dialects.dialect import Dialect
from slackwater.dialects.katalyst import KATALYST
from slackwater.dialects.koordinator import KOORDINATOR
from slackwater.model.names import QOS_LABEL
from slackwater.model.pod import QoS
from slackwater.model.selectors import Labels

_DIALECTS = (Dialect(class_label=QOS_LABEL), KOORDINATOR, KATALYST, ACK)
_BATCH_RESOURCES = {theirs: ours for dialect in _DIALECTS for theirs, ours in dialect.batch_resources.items()}


def declared_class(labels: Labels, annotations: Labels) -> QoS | None:
    """The first declaration that names a class."""
    for dialect in _DIALECTS:
        for carrier, key in ((labels, dialect.class_label), (annotations, dialect.class_annotation)):
            if key and carrier.get(key) in dialect.classes:
                return dialect.classes[carrier[key]]
    return None


def our_resource_name(name: str) -> str:
    return _BATCH_RESOURCES.get(name, name)
