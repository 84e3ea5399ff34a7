"""The names that Slackwater uses in a cluster."""

SCHEDULER_NAME = "slackwater"
DEFAULT_SCHEDULER_NAME = "default-scheduler"
SCHEDULER_LEASE = "slackwater-scheduler"
BATCH_PRIORITY_CLASS = "slackwater-batch"
WEBHOOK_CONFIGURATION = "slackwater"
DEFAULT_NAMESPACE = "slackwater-system"

QOS_LABEL = "slackwater.io/qos"
MOVABLE_ANNOTATION = "slackwater.io/movable"
ROUTED_ANNOTATION = "slackwater.io/routed"
POLICY_ANNOTATION = "slackwater.io/policy"
LENDING_ANNOTATION = "slackwater.io/lending"
