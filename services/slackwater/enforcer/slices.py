"""A time slice for batch threads that is just longer than everyone else's.

Whatever their weights, the kernel lets a running thread finish its slice, unless the one that wakes has a shorter one.
And `cpu.idle` draws waking threads to a batch pod's CPU, but makes it yield at once only to the pod's siblings.
"""

import asyncio
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slackwater.cgroups.counters import threads_of
from slackwater.cgroups.threads import set_slice, slice_of
from slackwater.cgroups.tree import Cgroup, containers_of
from slackwater.enforcer.host import Tenant
from slackwater.model.policy import Policy

_OUR_LAST_DIGITS = 999
"""Of the nanoseconds. They tell our slices from a thread's own, so nothing has to be stored to put them back."""
_REVISIT_SECONDS = 30
"""Children inherit the slice, but a process that the runtime starts in a container later does not."""
_THREADS_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class _Visit:
    tenant: Tenant
    is_longer: bool
    time: float
    refusal: str | None


class BatchSlices:
    def __init__(self) -> None:
        self._lack = _why_not_possible()
        self._visits: dict[str, _Visit] = {}

    def problem(self) -> str | None:
        return self._lack or next((visit.refusal for visit in self._visits.values() if visit.refusal), None)

    async def step(self, tenants: Sequence[Tenant], policy: Policy, now: float) -> None:
        if self._lack:
            return
        is_on = policy.enforcing and policy.cpu_pools.overlap and policy.cpu_pools.idle
        visits = {}
        for tenant in tenants:
            is_longer, last = is_on and tenant.pod.is_batch, self._visits.get(tenant.pod.uid)
            if last and last.tenant is tenant and last.is_longer == is_longer and not _is_due(last, now):
                visits[tenant.pod.uid] = last
                continue
            threads = [threads_of(container) for container in tenant.children]
            refusal = await _set_slices(threads, is_longer=is_longer)
            # A container's cgroup is made before its first process, so an empty one is due again at once.
            visits[tenant.pod.uid] = _Visit(tenant, is_longer, now if all(threads) else 0, refusal)
        self._visits = visits


async def restore_slices(pod: Cgroup) -> str | None:
    """Returns why it could not."""
    if _why_not_possible():
        return None
    return await _set_slices(map(threads_of, containers_of(pod).values()), is_longer=False)


def _is_due(last: _Visit, now: float) -> bool:
    return bool(last.is_longer or last.refusal) and abs(now - last.time) >= _REVISIT_SECONDS


def _why_not_possible() -> str | None:
    try:
        return None if slice_of(os.getpid()) else "the kernel sets no time slice for a thread, which needs Linux 6.12"
    except OSError as error:
        return f"time slices cannot be read: {error.strerror}"


async def _set_slices(containers: Iterable[list[int]], *, is_longer: bool) -> str | None:
    """A thread that has chosen its own slice keeps it. Returns the kernel's refusal, if there was one."""
    usual, refusal = slice_of(os.getpid()) or 0, None
    longer = usual - usual % 1000 + _OUR_LAST_DIGITS
    for count, thread in enumerate((thread for threads in containers for thread in threads), 1):
        try:
            current = slice_of(thread) or 0
            is_ours = current % 1000 == _OUR_LAST_DIGITS
            if is_longer and current != longer and (is_ours or current == usual):
                set_slice(thread, longer)
            elif is_ours and not is_longer:
                set_slice(thread, None)
        except ProcessLookupError:
            pass
        except OSError as error:
            refusal = f"a thread's time slice is refused ({error.strerror}); the enforcer needs CAP_SYS_NICE"
        if count % _THREADS_AT_ONCE == 0:
            await asyncio.sleep(0)  # a pod with very many must not hold up the next tick
    return refusal
