"""A real kubelet and containerd. These tests run only inside `tests/machines/confine.sh`."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from slackwater.kube.client import open_kube, path_of
from slackwater.kube.paths import NODES
from slackwater.sandbox.processes import Program
from slackwater.sandbox.programs import find_programs

IMAGE = "localhost/busybox:1"
SOCKET = "/run/containerd/containerd.sock"


def tar_of(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def image(busybox):
    """It sleeps, so it serves as the pause image too."""
    layer = tar_of({"busybox": busybox.read_bytes()})
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Cmd": ["/busybox", "sleep", "infinity"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    return tar_of(
        {"layer.tar": layer, "config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    )


async def start_containerd(servers, runtime, path):
    site = servers.site
    (site.folder / "cni").mkdir()
    bridge = {
        "type": "bridge",
        "bridge": "cni0",
        "ipam": {"type": "host-local", "subnet": "10.99.0.0/24", "rangeStart": "10.99.0.10"},
    }
    (site.folder / "cni/net.conflist").write_text(
        json.dumps({"cniVersion": "1.0.0", "name": "net", "plugins": [bridge]})
    )
    config = f"""version = 2
        root = "{site.folder}/containerd"
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{IMAGE}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        cni = {{ bin_dir = "{runtime}/usr/lib/cni", conf_dir = "{site.folder}/cni" }}
    """

    async def listens():
        return os.path.exists(SOCKET)

    command = [runtime / "usr/bin/containerd", "--config", site.write("containerd.toml", config)]
    await servers.processes.start(Program("containerd", command, listens, {"PATH": path}))
    load = [runtime / "usr/bin/ctr", "--namespace=k8s.io", "images", "import", "-"]
    subprocess.run(load, input=image(runtime / "bin/busybox"), check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
async def kubelet(servers):
    """The kubelet's program, which is running and whose Node is named `confined`."""
    assert os.environ.get("CONFINED"), "a kubelet must never run unconfined: use `make test-node`"
    runtime, site = Path(os.environ["RUNTIME"]), servers.site
    await start_containerd(servers, runtime, f"{runtime}/usr/bin:{runtime}/usr/sbin:{os.environ['PATH']}")
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": "127.0.0.1",
        "cgroupDriver": "cgroupfs",
        "containerRuntimeEndpoint": f"unix://{SOCKET}",
        "evictionHard": {"memory.available": "100Mi"},
        "failSwapOn": False,
        "featureGates": {"KubeletInUserNamespace": True},
        "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        "volumePluginDir": str(site.folder / "volume-plugins"),
    }
    flags = [
        f"--config={site.write('kubelet.json', json.dumps(config))}",
        f"--kubeconfig={servers.control_plane.kubeconfig}",
    ]
    binary = (await find_programs())["kube-apiserver"].with_name("kubelet")
    async with open_kube(servers.control_plane.kubeconfig) as kube:

        async def is_ready():
            node = await kube.find(path_of(NODES, name="confined"))
            return node and {"type": "Ready", "status": "True"}.items() <= node["status"]["conditions"][-1].items()

        program = Program("kubelet", [binary, *flags, "--node-ip=10.99.0.1", "--oom-score-adj=0"], is_ready)
        await servers.processes.start(program)
        yield program
