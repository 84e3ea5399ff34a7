import asyncio
import time

import pytest

from slackwater.kube.client import open_kube, path_of
from slackwater.kube.lease import Lease
from slackwater.kube.paths import LEASES
from slackwater.runtime.leadership import Leadership, LeadershipLostError, ResignationError
from tests.helpers import eventually, running
from tests.relay import Relay


class Replica:
    def __init__(self, name, kube, namespace, journal, duration=3):
        self.leadership = Leadership(Lease(kube, namespace, "job", duration))
        self._name = name
        self._journal = journal

    def run(self):
        return self.leadership.run(self._lead)

    async def _lead(self):
        self._journal.append(f"{self._name} leads")
        try:
            await asyncio.Future()
        finally:
            self._journal.append(f"{self._name} stops")


async def test_one_leads_and_hands_over_when_it_stops(kube, namespace):
    journal = []
    first, second = Replica("a", kube, namespace, journal, 3600), Replica("b", kube, namespace, journal)
    async with running(first.run()):
        await eventually(lambda: journal)
        waiting = asyncio.create_task(second.run())
        await eventually(lambda: second.leadership.problem() is None)
        with pytest.raises(LeadershipLostError):
            second.leadership.check()
    async with running(asyncio.wait_for(waiting, None)):
        await eventually(lambda: journal == ["a leads", "a stops", "b leads"])


async def test_a_leader_whose_renewal_hangs_stops_before_a_rival_starts(servers, kube, namespace):
    journal, plane = [], servers.control_plane
    async with (
        Relay(plane.url) as relay,
        open_kube(plane.write_kubeconfig("far", {"token": plane.token}, relay.url)) as far,
        running(Replica("a", far, namespace, journal).run()),
    ):
        await eventually(lambda: journal)
        async with running(Replica("b", kube, namespace, journal).run()):
            relay.go_silent()
            relay.is_open = False
            await eventually(lambda: "b leads" in journal)
            assert journal == ["a leads", "a stops", "b leads"]


async def test_a_leader_that_was_frozen_may_not_act_when_it_wakes(kube, namespace):
    journal = []
    replica = Replica("a", kube, namespace, journal)
    async with running(replica.run()):
        await eventually(lambda: journal)
        replica.leadership.check()
        time.sleep(2.1)
        with pytest.raises(LeadershipLostError):
            replica.leadership.check()


async def holder(kube, namespace):
    lease = await kube.find(path_of(LEASES, namespace, "job"))
    return lease and lease["spec"]["holderIdentity"]


async def test_a_leader_whose_work_fails_does_not_keep_the_lease(kube, namespace):
    async def fail():
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await Leadership(Lease(kube, namespace, "job")).run(fail)
    assert await holder(kube, namespace) == ""


async def test_a_leader_that_resigns_frees_the_lease_and_is_not_ready(kube, namespace):
    async def resign():
        raise ResignationError("it is blind")

    async def is_free():
        return await holder(kube, namespace) == ""

    leadership = Leadership(Lease(kube, namespace, "job"))
    async with running(leadership.run(resign)):
        await eventually(is_free)
        assert leadership.problem() == "resigned, because it is blind"


async def test_deleting_the_lease_does_not_make_a_second_leader(kube, namespace):
    first, second = (Lease(kube, namespace, "job", 3600) for _ in "ab")
    assert (await first.claim(), await second.claim()) == (True, False)
    await kube.delete(path_of(LEASES, namespace, "job"))
    assert (await second.claim(), await first.claim()) == (False, True)
