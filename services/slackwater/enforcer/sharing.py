"""Dividing an amount among pods."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

_HEADROOM = 1.5
_SATISFIED_BELOW = 0.6
_IGNORED_CHANGE = 0.1


@dataclass(frozen=True, slots=True)
class Claim:
    weight: int
    limit: float = math.inf
    used: float | None = None


def share_out(total: int, claims: Mapping[str, Claim], last: Mapping[str, int], least: int) -> dict[str, int]:
    """By weight. What one leaves, because of its limit or because it is idle, goes to the others."""
    wishes = {}
    for key, claim in claims.items():
        is_satisfied = claim.used is not None and key in last and claim.used < _SATISFIED_BELOW * last[key]
        wishes[key] = min(claim.limit, _HEADROOM * (claim.used or 0) + 5 * least) if is_satisfied else claim.limit
    first = _fill(total, claims, wishes)
    rest = _fill(total - sum(first.values()), claims, {key: claims[key].limit - first[key] for key in claims})
    shares = {key: max(first[key] + rest[key], least) for key in claims}
    # Each write of a CPU quota refills it, so a division that is nearly the same is not worth making.
    is_alike = shares.keys() == last.keys() and sum(shares.values()) >= sum(last.values()) >= 0.99 * sum(
        shares.values()
    )
    if is_alike and all(
        abs(shares[k] - last[k]) <= _IGNORED_CHANGE * last[k] <= _IGNORED_CHANGE * claims[k].limit for k in last
    ):
        return dict(last)
    return shares


def _fill(total: int, claims: Mapping[str, Claim], ceilings: Mapping[str, float]) -> dict[str, int]:
    shares, weight = {}, sum(claim.weight for claim in claims.values())
    for key in sorted(claims, key=lambda key: ceilings[key] / claims[key].weight):
        shares[key] = int(min(total * claims[key].weight // weight, ceilings[key]))
        total, weight = total - shares[key], weight - claims[key].weight
    return shares
