from slackwater.forecaster.sizing import WINDOW_STEPS, recommend
from slackwater.model.resources import GIB, MIB, Amounts
from slackwater.model.series import Series, Stat, no_stats
from tests.helpers import NOW, pod

REPLICAS = [pod(f"web-{i}", "2", "4Gi", limits={"memory": "4Gi"}, owner="StatefulSet/web") for i in range(3)]


def history(hours, millicores=400, mib=1000):
    stats = no_stats(WINDOW_STEPS)
    stats[:, : hours * 12] = [[2], [2 * millicores], [millicores], [2 * mib * MIB], [mib * MIB], [0], [0]]
    return stats


def advise(stats, previous=None):
    return recommend(REPLICAS, {Series.of_container(REPLICAS[0].workload, "main"): stats}, previous, NOW)


def test_advice_covers_usual_cpu_and_the_highest_memory():
    stats = history(48)
    stats[[Stat.CPU_SUM, Stat.MEMORY_MAX], 7] = 50_000, 2000 * MIB
    result = advise(stats)
    assert result.containers[0].recommended.requests == Amounts(460, 2300 * MIB)
    assert result.saving == Amounts(3 * 1540, 3 * (4096 - 2300) * MIB)


def test_too_little_history_gives_no_advice_rather_than_zero():
    for hours in (0, 23):
        [container] = advise(history(hours)).containers
        assert container.recommended is None
        assert container.reason == f"Not enough data: {hours} of 24 hours observed."


def test_an_idle_container_gets_the_floor():
    assert advise(history(48, 0, 0)).containers[0].recommended.requests == Amounts(10, 64 * MIB)


def test_an_oom_kill_is_demand_above_the_limit():
    stats = history(48)
    stats[Stat.OOM_KILLS, 3] = 1
    assert advise(stats).containers[0].recommended.requests.memory_bytes == 5 * GIB


def test_a_small_drift_keeps_the_advice():
    first = advise(history(48))
    assert advise(history(48, 420), first).containers[0].recommended == first.containers[0].recommended
    assert advise(history(48, 600), first).containers[0].recommended.requests.cpu_millicores == 690
