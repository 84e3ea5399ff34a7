"""The enforcer's process. When it stops, its limits stay in force for the next one."""

import asyncio
import logging
import time

from pydantic import Field

from slackwater.bus.client import Bus
from slackwater.bus.decisions import Decisions
from slackwater.cgroups.writer import Writer
from slackwater.enforcer.guard import Guard
from slackwater.enforcer.state import Assignment, State, open_state
from slackwater.kube.client import open_kube
from slackwater.kube.view import View
from slackwater.model.enforcement import STATUS_INTERVAL_SECONDS, EnforcerStatus
from slackwater.runtime.clock import every
from slackwater.runtime.health import Health
from slackwater.runtime.settings import AgentSettings
from slackwater.runtime.tasks import run_together

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_UNSENT_DECISIONS = 1000


class Settings(AgentSettings):
    restore: bool = Field(default=False, description="Put back every value that the enforcer replaced, and exit.")


async def serve(settings: Settings, health: Health) -> None:
    with open_state(settings.state_dir) as state:
        writer = Writer(state.load_replaced(), state.save_replaced)
        if settings.restore:
            _restore(writer, state)
            return
        try:
            await _protect(settings, health, state, Guard(settings.cgroup_root, settings.proc_root, writer))
        finally:
            state.save_status(EnforcerStatus(time=time.time(), problem="its enforcer has stopped"))


async def _protect(settings: Settings, health: Health, state: State, guard: Guard) -> None:
    bus = Bus(settings.nats_url.get_secret_value(), "enforcer", declares_streams=False, backlog=_UNSENT_DECISIONS)
    decisions = Decisions(bus, "enforcer")
    async with open_kube(settings.kubeconfig) as kube:
        view = View(kube)
        nodes = view.follow_nodes(f"metadata.name={settings.node_name}")
        pods = view.follow_pods(f"spec.nodeName={settings.node_name}")
        policies = view.follow_policies()

        def problem() -> str | None:
            is_unknown = not view.problem() and not nodes.items
            return f"there is no Node named {settings.node_name}; see --node-name" if is_unknown else guard.problem

        async def tick_forever() -> None:
            assignment, status = state.load_assignment(), None
            async for now in every(_TICK_SECONDS):
                if not view.problem() and (node := nodes.items.get(settings.node_name)):
                    batch = [pod for pod in pods.items.values() if pod.is_batch]
                    assignment = Assignment(node=node, policy=policies.for_node(node), batch=batch)
                    state.save_assignment(assignment)
                if assignment:
                    for decision in await asyncio.to_thread(guard.tick, assignment, now):
                        decisions.publish(decision)
                # Without the API server it cannot learn of new batch pods, so none should come.
                cannot = view.problem() or problem()
                if not status or status.problem != cannot or abs(now - status.time) >= STATUS_INTERVAL_SECONDS:
                    status = EnforcerStatus(time=now, problem=cannot)
                    state.save_status(status)

        with health.requiring(problem, view.problem, bus.problem):
            await run_together(bus.run(), view.run(), tick_forever())


def _restore(writer: Writer, state: State) -> None:
    state.forget_assignment()
    if failures := writer.apply([]):
        raise RuntimeError("; ".join(f"cannot restore {each.write.file}: {each.cause}" for each in failures))
    log.info("every replaced value is back")
