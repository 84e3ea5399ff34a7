import math

import pytest

from slackwater.cgroups.knobs import Knob, Write, file_of, spell
from slackwater.cgroups.writer import Writer
from slackwater.model.resources import MIB
from tests.helpers import batch_pod
from tests.node.workloads import hold, place, setting


@pytest.fixture
def placed(tree):
    return place(tree, batch_pod(), "besteffort")


def quotas(placed, millicores):
    return [spell(cgroup, Knob.CPU_LIMIT, millicores) for cgroup in (placed.cgroup, placed.container)]


def test_nested_quotas_go_up_and_down_in_an_order_that_the_kernel_takes(placed):
    writer = Writer({}, lambda _: None)
    for millicores, micros in ((1000, 100_000), (200, 20_000), (1500, 150_000), (1, 1000)):
        assert writer.apply(quotas(placed, millicores)) == []
        assert setting(placed.cgroup, Knob.CPU_LIMIT) == setting(placed.container, Knob.CPU_LIMIT) == micros


def test_a_later_process_puts_back_the_original_values(tree, placed):
    tree.write(placed.container, {"cpu.cfs_quota_us": "70000"}, {"cpu.max": "70000"})
    kept = []
    for millicores in (500, 300):
        Writer(kept[-1] if kept else {}, kept.append).apply(
            [*quotas(placed, millicores), spell(placed.cgroup, Knob.MEMORY_LIMIT, 100_000_001)]
        )
    assert setting(placed.cgroup, Knob.MEMORY_LIMIT) == 99_999_744

    assert Writer(kept[-1], kept.append).apply([]) == []
    assert (setting(placed.cgroup, Knob.CPU_LIMIT), setting(placed.container, Knob.CPU_LIMIT)) == (math.inf, 70_000)
    assert setting(placed.cgroup, Knob.MEMORY_LIMIT) > 2**62
    assert kept[-1] == {}


def test_a_value_that_something_else_resets_is_set_again(tree, placed):
    writer = Writer({}, lambda _: None)
    writer.apply(quotas(placed, 500))
    tree.write(placed.cgroup, {"cpu.cfs_quota_us": "-1"}, {"cpu.max": "max"})
    writer.apply(quotas(placed, 500))
    assert setting(placed.cgroup, Knob.CPU_LIMIT) == 50_000


def test_a_quota_follows_the_cgroups_own_period(tree, placed):
    tree.write(placed.cgroup, {"cpu.cfs_period_us": "20000"}, {"cpu.max": "max 20000"})
    assert Writer({}, lambda _: None).apply([spell(placed.cgroup, Knob.CPU_LIMIT, 500)]) == []
    assert setting(placed.cgroup, Knob.CPU_LIMIT) == 10_000


def test_a_refusal_is_reported_and_the_other_writes_still_happen(placed):
    too_small = Write(file_of(placed.container, Knob.CPU_LIMIT), "500")
    [failure] = Writer({}, lambda _: None).apply([too_small, spell(placed.cgroup, Knob.CPU_LIMIT, 500)])
    assert (failure.write, failure.cause) == (too_small, "Invalid argument")
    assert setting(placed.cgroup, Knob.CPU_LIMIT) == 50_000


def test_a_memory_limit_stops_a_process_at_that_size(tree, placed):
    Writer({}, lambda _: None).apply([spell(placed.cgroup, Knob.MEMORY_LIMIT, 64 * MIB)])
    assert [tree.spawn(placed.container, hold(mib)).wait() for mib in (16, 256)] == [0, -9]


def test_a_pod_that_has_gone_is_no_failure_and_is_forgotten(tree, placed):
    kept, wanted = [], quotas(placed, 500)
    writer = Writer({}, kept.append)
    writer.apply(wanted)
    tree.remove(placed.cgroup)
    assert (writer.apply(wanted), kept[-1]) == ([], {})
