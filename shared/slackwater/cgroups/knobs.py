"""The cgroup settings that Slackwater writes, and how each version spells them."""

import math
import os
from dataclasses import dataclass
from enum import Enum

from slackwater.cgroups.files import parse_count, read_text
from slackwater.cgroups.tree import Cgroup

_DEFAULT_PERIOD_MICROS = 100_000
_LEAST_QUOTA_MICROS = 1000
_MOST_QUOTA_MICROS = 2**44 - 1
_LEAST_SHARES, _MOST_SHARES = 2, 262_144
_MOST_MEMORY_BYTES = 2**62
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Knob(Enum):
    CPU_LIMIT = "millicores"
    CPU_WEIGHT = "millicores requested"
    MEMORY_LIMIT = "bytes"


@dataclass(frozen=True, slots=True)
class Write:
    """`text` is as the kernel will read it back."""

    file: str
    text: str


def spell(cgroup: Cgroup, knob: Knob, amount: int) -> Write:
    match knob:
        case Knob.CPU_LIMIT:
            period = _period(cgroup)
            quota = min(max(amount * period // 1000, _LEAST_QUOTA_MICROS), _MOST_QUOTA_MICROS)
            return Write(file_of(cgroup, knob), f"{quota} {period}" if cgroup.is_v2 else str(quota))
        case Knob.CPU_WEIGHT:
            shares = min(max(amount * 1024 // 1000, _LEAST_SHARES), _MOST_SHARES)
            weight = 1 + (shares - _LEAST_SHARES) * 9999 // (_MOST_SHARES - _LEAST_SHARES)
            return Write(file_of(cgroup, knob), str(weight if cgroup.is_v2 else shares))
        case Knob.MEMORY_LIMIT:
            pages = max(min(amount, _MOST_MEMORY_BYTES) // _PAGE_BYTES, 1)
            return Write(file_of(cgroup, knob), str(pages * _PAGE_BYTES))


def file_of(cgroup: Cgroup, knob: Knob) -> str:
    match knob:
        case Knob.CPU_LIMIT:
            return cgroup.file("cpu", "cpu.max" if cgroup.is_v2 else "cpu.cfs_quota_us")
        case Knob.CPU_WEIGHT:
            return cgroup.file("cpu", "cpu.weight" if cgroup.is_v2 else "cpu.shares")
        case Knob.MEMORY_LIMIT:
            return cgroup.file("memory", "memory.max" if cgroup.is_v2 else "memory.limit_in_bytes")


def magnitude(text: str) -> float:
    """For telling a wider setting from a narrower one. `max` and `-1` are no limit."""
    number = parse_count(text.partition(" ")[0])
    return math.inf if number is None else number


def _period(cgroup: Cgroup) -> int:
    text = read_text(cgroup.file("cpu", "cpu.max" if cgroup.is_v2 else "cpu.cfs_period_us"))
    return parse_count((text or "").rpartition(" ")[2]) or _DEFAULT_PERIOD_MICROS
