"""Keeps each workload's recommendation current."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from slackwater.bus.decisions import Decisions
from slackwater.forecaster.sizing import WINDOW_STEPS, recommend, template_of
from slackwater.kube.view import View
from slackwater.model.decision import Decision, Kind
from slackwater.model.pod import Pod, Workload
from slackwater.model.recommendation import Recommendation
from slackwater.model.series import Series, step_of
from slackwater.placement.cluster import Cluster
from slackwater.runtime.clock import every
from slackwater.runtime.leadership import Leadership
from slackwater.store.database import Database, StoreError
from slackwater.store.recommendations import list_recommendations, put_recommendations, remove_recommendations
from slackwater.store.usage import read_history

log = logging.getLogger(__name__)

_PASS_SECONDS = 5
_REFRESH_SECONDS = 3600
_WORKLOADS_AT_A_TIME = 50


class Advisor:
    def __init__(
        self, database: Database, decisions: Decisions, view: View, cluster: Cluster, leadership: Leadership
    ) -> None:
        self._database = database
        self._decisions = decisions
        self._view = view
        self._cluster = cluster
        self._leadership = leadership
        self._stored: dict[Workload, Recommendation] = {}

    async def run(self) -> None:
        await self._view.synced()
        has_read = False
        async for now in every(_PASS_SECONDS):
            try:
                if not has_read:
                    self._stored = {each.workload: each for each in await list_recommendations(self._database)}
                    has_read = True
                if not self._view.problem():
                    await self._advise(now)
            except StoreError as error:
                log.warning("%s", error)

    async def _advise(self, now: float) -> None:
        workloads: defaultdict[Workload, list[Pod]] = defaultdict(list)
        for pod in self._cluster.pods():
            if not (pod.is_batch or pod.terminating or pod.workload.kind == "Job"):
                workloads[pod.workload].append(pod)

        due = [pods for workload, pods in workloads.items() if _is_due(self._stored.get(workload), pods, now)]
        for start in range(0, len(due), _WORKLOADS_AT_A_TIME):
            await self._refresh(due[start : start + _WORKLOADS_AT_A_TIME], now)

        # A workload that has no pods for a moment keeps its advice.
        if gone := [
            w for w, each in self._stored.items() if w not in workloads and _age(each, now) > 2 * _REFRESH_SECONDS
        ]:
            self._leadership.check()
            await remove_recommendations(self._database, gone)
            self._stored = {workload: self._stored[workload] for workload in self._stored.keys() - set(gone)}

    async def _refresh(self, workloads: Sequence[Sequence[Pod]], now: float) -> None:
        templates = [template_of(pods) for pods in workloads]
        series = [Series.of_container(pod.workload, each.name) for pod in templates for each in pod.containers]
        history = await read_history(self._database, series, range(step_of(now) + 1 - WINDOW_STEPS, step_of(now) + 1))
        fresh = [recommend(pods, history, self._stored.get(pods[0].workload), now) for pods in workloads]
        self._leadership.check()
        await put_recommendations(self._database, fresh)
        for each in fresh:
            earlier, self._stored[each.workload] = self._stored.get(each.workload), each
            if (advice := _advice(each)) and advice != (earlier and _advice(earlier)):
                reason = "; ".join(f"{name} should request {requests}" for name, requests in advice.items())
                figures = {"requests": advice, "saving": each.saving}
                self._decisions.publish(
                    Decision(Kind.RECOMMENDED, f"Container {reason}.", False, workload=each.workload, figures=figures)
                )


def _is_due(stored: Recommendation | None, pods: Sequence[Pod], now: float) -> bool:
    if stored is None or stored.replicas != len(pods) or _age(stored, now) > _REFRESH_SECONDS:
        return True
    current = [(each.name, each.requests) for each in template_of(pods).containers]
    return current != [(each.name, each.current.requests) for each in stored.containers]


def _age(recommendation: Recommendation, now: float) -> float:
    return now - recommendation.computed_at.timestamp()


def _advice(recommendation: Recommendation) -> Mapping[str, object]:
    return {each.name: each.recommended.requests for each in recommendation.containers if each.recommended}
