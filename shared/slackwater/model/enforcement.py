"""How the enforcer tells the collector on its node whether batch pods can be held to their limits."""

from slackwater.model.schema import UnixTime, Versioned

STATUS_FILE = "status.json"
STATUS_INTERVAL_SECONDS = 10.0


class EnforcerStatus(Versioned):
    time: UnixTime
    problem: str | None = None
    lacks: dict[str, str] = {}
    """Each capability that the node does not have, with why."""

    def cannot_enforce(self, now: float) -> str | None:
        if abs(now - self.time) > 3 * STATUS_INTERVAL_SECONDS:
            return "its enforcer is not running"
        return self.problem
