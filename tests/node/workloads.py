"""Real processes in a pod's cgroups."""

import dataclasses
import hashlib
import sys
import uuid
from pathlib import Path

from slackwater.cgroups.knobs import file_of, magnitude
from slackwater.cgroups.tree import Cgroup
from slackwater.model.pod import Pod

PROC = Path("/proc")
SPIN = ["sh", "-c", "while :; do :; done"]


def python(code):
    return [sys.executable, "-ISc", code]


def hold(mib):
    """Prints a line once it holds the memory."""
    return python(f"import sys; held = b'x' * ({mib} << 20); print(flush=True); sys.stdin.read()")


@dataclasses.dataclass
class Placed:
    pod: Pod
    cgroup: Cgroup
    container: Cgroup


def runtime_id(uid):
    return hashlib.sha256(uid.encode()).hexdigest()


def place(tree, pod, kind):
    """Makes the cgroups of a pod with one container, as the kubelet and the runtime would."""
    uid = pod.uid if len(pod.uid) == 36 else str(uuid.uuid4())
    pod = dataclasses.replace(
        pod, uid=uid, containers=(dataclasses.replace(pod.containers[0], runtime_id=runtime_id(uid)),)
    )
    cgroup = tree.add_pod(uid, kind)
    return Placed(pod, cgroup, tree.add_container(cgroup, runtime_id(uid)))


def setting(cgroup, knob):
    return magnitude(Path(file_of(cgroup, knob)).read_text().strip())
