"""The scheduler's process."""

import asyncio

from slackwater.bus.client import Bus
from slackwater.kube.client import open_kube
from slackwater.kube.lease import Lease
from slackwater.kube.view import View
from slackwater.model.names import SCHEDULER_LEASE
from slackwater.runtime.health import Health
from slackwater.runtime.leadership import Leadership, ResignationError
from slackwater.runtime.settings import ServiceSettings
from slackwater.runtime.tasks import run_together
from slackwater.scheduler.binder import Binder

_BLIND_SECONDS = 60


class Settings(ServiceSettings):
    pass


async def serve(settings: Settings, health: Health) -> None:
    bus = Bus(settings.nats_url.get_secret_value(), "scheduler")
    async with open_kube(settings.kubeconfig) as kube:
        leadership = Leadership(Lease(kube, settings.namespace, SCHEDULER_LEASE))

        async def lead() -> None:
            view = View(kube)
            binder = Binder(kube, bus, view, leadership)
            with health.requiring(view.problem):
                await run_together(view.run(), binder.run(), _resign_when_blind(view))

        with health.requiring(leadership.problem, bus.problem):
            await run_together(bus.run(), leadership.run(lead))


async def _resign_when_blind(view: View) -> None:
    """Admission routes online pods here for as long as the Lease is renewed, so one that cannot bind must stop."""
    while True:
        await asyncio.sleep(_BLIND_SECONDS)
        if problem := view.problem():
            raise ResignationError(problem)
