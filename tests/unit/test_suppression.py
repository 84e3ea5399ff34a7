import pytest
from hypothesis import given
from hypothesis import strategies as st

from slackwater.enforcer.suppression import LEAST_MILLICORES, Suppression, divide, next_cap
from slackwater.model.policy import Policy
from tests.helpers import NOW, batch_pod, load, node, vectors

ENFORCE = Policy(mode="enforce")


def test_batch_is_cut_at_once_and_given_back_slowly():
    suppression, pods = Suppression(), [batch_pod("b", 8000)]
    steps = [
        suppression.step(node(cores=10), pods, load(web=online), ENFORCE, NOW + second)
        for second, online in [(0, 500), (1, 7000), (2, 500), (3, 500), (12, 500)]
    ]
    assert [caps["b"] for caps, _ in steps] == [8000, 2000, 3000, 4000, 8000]
    assert [decision and decision.figures["cap_millicores"] for _, decision in steps[:4]] == [None, 2000, None, None]
    assert "no longer held back" in steps[4][1].reason


def test_unknown_load_leaves_batch_the_least():
    caps, decision = Suppression().step(node(), [batch_pod()], None, ENFORCE, NOW)
    assert caps == {"b": LEAST_MILLICORES}
    assert "cannot be read" in decision.reason


def test_in_mode_observe_the_decision_is_not_applied():
    _, decision = Suppression().step(node(), [batch_pod()], load(web=16_000), Policy(), NOW)
    assert not decision.applied


def test_what_one_pods_limit_leaves_over_goes_to_the_others():
    assert divide(5000, [batch_pod("open", 1000, limited=False), batch_pod("small", 1000)]) == {
        "small": 1000,
        "open": 4000,
    }


@given(st.integers(0, 64_000), st.lists(st.tuples(st.integers(10, 16_000), st.booleans()), max_size=8))
def test_shares_stay_within_the_cap_and_the_limits_and_waste_nothing(cap, sizes):
    pods = [batch_pod(f"b{i}", size, limited=limited) for i, (size, limited) in enumerate(sizes)]
    shares = divide(cap, pods)
    assert all(shares[each.uid] <= each.limits.cpu_millicores for each in pods if each.limits.cpu_millicores)
    usable = min(cap, sum(each.limits.cpu_millicores or cap for each in pods))
    assert usable - len(pods) <= sum(shares.values()) <= usable + LEAST_MILLICORES * len(pods)


@pytest.mark.parametrize("case", vectors("be_suppress", "quota_step"))
def test_the_pace_agrees_with_koordinator(case):
    capacity, room, quota = case["input"].values()
    assert 100 * next_cap(None if quota < 0 else quota // 100, room, capacity, 1) == case["expected"]["new_quota_us"]
