"""Layouts that a test machine does not have. What the kernel does with a write is tested on real cgroups."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slackwater.cgroups.counters import container_counters, node_counters
from slackwater.cgroups.tree import Cgroup, Kubepods, NoKubepodsError, containers_of
from slackwater.runtime.kernel_files import parse_count, parse_fields, parse_stall_seconds

UID = "0f1e2d3c-aaaa-bbbb-cccc-0123456789ab"
SLICED = UID.replace("-", "_")
ID = "ab" * 32


@pytest.mark.parametrize("hierarchy", ["cpu/", ""])
@pytest.mark.parametrize(
    "path",
    [
        f"kubepods/pod{UID}/{ID}",
        f"kubepods/burstable/pod{UID}/crio-{ID}",
        f"kubepods.slice/kubepods-pod{SLICED}.slice/docker-{ID}.scope",
        f"kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{SLICED}.slice/cri-containerd-{ID}.scope",
        "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice"
        f"/kubelet-kubepods-burstable-pod{SLICED}.slice/crio-{ID}.scope",
    ],
)
def test_every_driver_and_runtime_is_found(tmp_path, hierarchy, path):
    container = tmp_path / f"{hierarchy}{path}"
    container.mkdir(parents=True)
    (container.parent / f"crio-conmon-{ID}.scope").mkdir()
    if not hierarchy:
        (tmp_path / "cgroup.controllers").touch()
    assert containers_of(Kubepods.find(tmp_path).pods()[UID]) == {ID: Cgroup(str(tmp_path), not hierarchy, path)}


def test_a_machine_without_a_kubelet_says_so(tmp_path):
    with pytest.raises(NoKubepodsError, match="--cgroup-root"):
        Kubepods.find(tmp_path)


def test_missing_files_are_unknown_and_not_zero(tmp_path):
    for counters in (container_counters(Cgroup(str(tmp_path), True, "gone"), tmp_path), node_counters(tmp_path)):
        assert (counters.cpu_seconds, counters.memory_bytes, counters.oom_kills) == (None, None, None)


def test_a_field_is_found_by_its_whole_name():
    assert parse_fields("oom_kill_disable 1\nx_oom_kill 2\noom_kill 3", "oom_kill", "oom") == [3, None]
    assert parse_fields("MemTotal:     16 kB\n", "MemTotal:") == [16]
    assert parse_stall_seconds("some avg10=0.00 total=2500000\nfull avg10=0.00 total=1\n") == 2.5


@given(st.text("a some total=0123456789-\n\u00b2") | st.text())
def test_any_text_gives_a_figure_or_none(text):
    for figure in (parse_count(text), parse_stall_seconds(text), *parse_fields(text, "a")):
        assert figure is None or figure >= 0
