"""The collector and the enforcer as processes, on real cgroups and against the real servers."""

import math
import os
import signal

import pytest

from slackwater.bus.channels import DECISIONS, USAGE
from slackwater.bus.client import Bus
from slackwater.cgroups.knobs import Knob
from slackwater.kube.client import path_of
from slackwater.kube.paths import NODES, PODS
from slackwater.kube.pods import parse_pod
from slackwater.model.resources import GIB, MIB, Amounts
from slackwater.sandbox import manifests
from slackwater.sandbox.install import service
from tests.helpers import batch_resources, eventually, pod_manifest, running
from tests.node.workloads import SPIN, place, runtime_id, setting

CORES = os.cpu_count()


@pytest.fixture
async def agent(kube, namespace, tree, tmp_path):
    """The settings of an agent on a new Node."""
    await kube.create(NODES, manifests.node(namespace, Amounts(CORES * 1000, 8 * GIB)))
    yield {"node_name": namespace, "cgroup_root": tree.root, "state_dir": tmp_path / "state", "report_interval": 0.5}
    await kube.delete(path_of(NODES, name=namespace))


@pytest.fixture
def run_pod(kube, namespace, tree):
    async def run_pod(name, kind, **fields):
        created = await kube.create(path_of(PODS, namespace), pod_manifest(name, nodeName=namespace, **fields))
        placed = place(tree, parse_pod(created), kind)
        container = {"name": "main", "containerID": f"containerd://{runtime_id(placed.pod.uid)}"}
        status = {"phase": "Running", "containerStatuses": [container]}
        await kube.patch(path_of(PODS, namespace, name, "status"), {"status": status})
        return placed

    return run_pod


@pytest.fixture
async def heard(servers):
    bus, heard = Bus(servers.nats_url, "test"), {USAGE: [], DECISIONS: []}
    async with running(bus.run(), *(bus.subscribe(channel, into.append) for channel, into in heard.items())):
        yield heard


def quota_is(placed, micros):
    return eventually(lambda: setting(placed.cgroup, Knob.CPU_LIMIT) == micros)


def rise_in_online_load(tree, online):
    return [tree.spawn(online.container, SPIN) for _ in range(2 * CORES)]


async def test_batch_is_limited_and_then_capped_while_online_load_is_high(
    tree, agent, run_pod, start, set_policy, heard
):
    online = await run_pod("web", "burstable", requests={"cpu": "1"})
    batch = await run_pod("job", "besteffort", limits=batch_resources(200, "256Mi"))
    await set_policy(mode="enforce")
    await start("collector", **agent)
    await eventually(lambda: heard[USAGE])
    assert "no enforcer has reported" in heard[USAGE][-1].cannot_enforce

    await start("enforcer", **agent)
    await quota_is(batch, 20_000)
    assert setting(batch.container, Knob.MEMORY_LIMIT) == setting(batch.cgroup, Knob.MEMORY_LIMIT) == 256 * MIB
    await eventually(lambda: heard[USAGE][-1].cannot_enforce is None)

    spinners = rise_in_online_load(tree, online)
    await quota_is(batch, 1000)
    await eventually(lambda: any(event.kind == "throttled" and event.data.applied for event in heard[DECISIONS]))
    await eventually(
        lambda: dict(zip(heard[USAGE][-1].pods.batch, heard[USAGE][-1].pods.cpu_millicores, strict=True))[False] > 500
    )
    assert setting(online.cgroup, Knob.CPU_LIMIT) == math.inf
    for spinner in spinners:
        spinner.kill()
    await quota_is(batch, 20_000)

    await set_policy(mode="observe")
    await quota_is(batch, math.inf)
    await eventually(lambda: setting(batch.container, Knob.MEMORY_LIMIT) > 2**62)


async def test_restarted_with_every_server_down_it_still_protects(servers, tree, agent, run_pod, start, set_policy):
    online = await run_pod("web", "burstable", requests={"cpu": "1"})
    batch = await run_pod("job", "besteffort", limits=batch_resources(200))
    await set_policy(mode="enforce")
    await start("enforcer", **agent)
    await quota_is(batch, 20_000)
    await servers.processes.stop("enforcer", signal.SIGKILL)

    nowhere = f"127.0.0.1:{servers.site.port('unused')}"
    kubeconfig = servers.control_plane.write_kubeconfig("nowhere", {"token": "t"}, f"https://{nowhere}")
    await start("enforcer", wait=False, **agent, kubeconfig=kubeconfig, nats_url=f"nats://{nowhere}")
    rise_in_online_load(tree, online)
    await quota_is(batch, 1000)

    assert await servers.processes.stop("enforcer") == 0
    assert setting(batch.cgroup, Knob.CPU_LIMIT) < math.inf
    await servers.processes.run_to_end(service(servers, "enforcer", agent | {"restore": True}))
    assert setting(batch.cgroup, Knob.CPU_LIMIT) == setting(batch.container, Knob.CPU_LIMIT) == math.inf
