"""What a workload's containers should request."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from slackwater.model.pod import Container, Pod
from slackwater.model.recommendation import ContainerRecommendation, Evidence, Recommendation, Sizes
from slackwater.model.resources import MIB, Amounts
from slackwater.model.series import STEP_SECONDS, STEPS_PER_DAY, Series, Stat, Stats

WINDOW_STEPS = 8 * STEPS_PER_DAY
"""A whole week, and the weekday that is coming up."""
_LEAST_HOURS = 24
_MARGIN = 1.15
_AFTER_OOM_KILL = 1.25
_FLOOR = Amounts(10, 64 * MIB)
_IGNORED_DRIFT = 0.1


def template_of(replicas: Sequence[Pod]) -> Pod:
    """During a rollout, the newest pod shows what the workload asks for now."""
    return max(replicas, key=lambda pod: (pod.created, pod.name))


def recommend(
    replicas: Sequence[Pod], history: Mapping[Series, Stats], previous: Recommendation | None, now: float
) -> Recommendation:
    pod = template_of(replicas)
    earlier = {each.name: each.recommended for each in previous.containers} if previous else {}
    containers = [
        _for_container(each, history[Series.of_container(pod.workload, each.name)], earlier.get(each.name))
        for each in pod.containers
    ]
    saving = Amounts.total(c.current.requests - c.recommended.requests for c in containers if c.recommended)
    return Recommendation(
        namespace=pod.workload.namespace,
        kind=pod.workload.kind,
        name=pod.workload.name,
        replicas=len(replicas),
        computed_at=datetime.fromtimestamp(now, UTC),
        containers=containers,
        saving=saving * len(replicas),
    )


def _for_container(container: Container, stats: Stats, earlier: Sizes | None) -> ContainerRecommendation:
    evidence = _evidence(stats)
    cpu, memory = evidence.cpu_p95_millicores, evidence.memory_peak_bytes
    if cpu is None or memory is None or evidence.observed_hours < _LEAST_HOURS:
        advice, reason = None, f"Not enough data: {evidence.observed_hours:g} of {_LEAST_HOURS} hours observed."
    else:
        reason = f"The 95th percentile of CPU and the peak of memory, each with a margin of {_MARGIN - 1:.0%}."
        need = (Amounts(cpu, memory) * _MARGIN).at_least(_FLOOR)
        if evidence.oom_kills:
            # It wanted more than it was given, so the peak that was measured is too low.
            need = need.at_least(Amounts(0, max(memory, container.limits.memory_bytes)) * _AFTER_OOM_KILL)
            reason += " Memory is raised further, because the container was killed for lack of it."
        need = Amounts(need.cpu_millicores, math.ceil(need.memory_bytes / MIB) * MIB)
        advice = earlier if earlier and need.near(earlier.requests, _IGNORED_DRIFT) else Sizes(requests=need)
    return ContainerRecommendation(
        name=container.name,
        current=Sizes(requests=container.requests),
        recommended=advice,
        reason=reason,
        evidence=evidence,
    )


def _evidence(stats: Stats) -> Evidence:
    seen = stats[:, stats[Stat.SAMPLES] > 0]
    steps = seen.shape[1]
    return Evidence(
        window_hours=stats.shape[1] * STEP_SECONDS // 3600,
        observed_hours=math.floor(steps * STEP_SECONDS / 360) / 10,
        cpu_p95_millicores=math.ceil(np.quantile(seen[Stat.CPU_SUM] / seen[Stat.SAMPLES], 0.95)) if steps else None,
        memory_peak_bytes=int(seen[Stat.MEMORY_MAX].max()) if steps else None,
        oom_kills=int(stats[Stat.OOM_KILLS].sum()),
    )
