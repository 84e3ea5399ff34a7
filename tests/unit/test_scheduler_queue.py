import dataclasses

from slackwater.placement.cluster import Cluster
from slackwater.scheduler.queue import Queue
from tests.helpers import NOW, batch_pod, node, pod

OURS = {"schedulerName": "slackwater"}


def queue_with(*pods):
    cluster = Cluster()
    cluster.change_node(None, node())
    queue = Queue(cluster)
    for each in pods:
        queue.change_pod(None, each)
    return queue, cluster.tenancy("n1").requested


def test_online_pods_come_before_batch_whatever_its_priority():
    queue, _ = queue_with(
        batch_pod("batch", priority=5000, **OURS),
        pod("low", **OURS),
        pod("high", priority=1, **OURS),
        pod("not-ours"),
        pod("gated", schedulingGates=[{"name": "wait"}], **OURS),
    )
    assert [each.name for each in queue.due(NOW)] == ["high", "low", "batch"]


def test_a_booking_outlasts_an_older_version_of_the_pod_and_is_counted_once():
    waiting = pod(cpu="2", **OURS)
    relabelled = dataclasses.replace(waiting, labels={"a": "b"})
    queue, requested = queue_with(waiting)
    queue.book(waiting, "n1")
    queue.change_pod(waiting, relabelled)
    assert (requested["cpu"], queue.due(NOW)) == (2000, [])
    queue.change_pod(relabelled, dataclasses.replace(relabelled, node="n1"))
    queue.retry(waiting, NOW)
    assert (requested["cpu"], len(queue)) == (2000, 0)


def test_room_is_freed_when_the_bind_fails_or_the_pod_goes_elsewhere():
    waiting = pod(cpu="2", **OURS)
    queue, requested = queue_with(waiting)
    queue.book(waiting, "n1")
    queue.retry(waiting, NOW, after_failure=True)
    assert (requested["cpu"], queue.due(NOW), queue.due(NOW + 1)) == (0, [], [waiting])
    queue.book(waiting, "n1")
    queue.change_pod(waiting, dataclasses.replace(waiting, node="n2"))
    assert requested["cpu"] == 0


def test_a_new_pod_of_the_same_name_does_not_inherit_a_booking():
    first = pod(cpu="2", **OURS)
    second = dataclasses.replace(first, uid="other")
    queue, requested = queue_with(first)
    queue.book(first, "n1")
    queue.change_pod(first, second)
    assert (requested["cpu"], queue.due(NOW)) == (0, [second])
