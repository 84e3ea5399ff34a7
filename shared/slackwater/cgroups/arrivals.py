"""Hearing of a new pod or container the moment that its cgroup is made."""

import contextlib
from collections.abc import Iterable

from inotify_simple import INotify, flags

from slackwater.cgroups.tree import Cgroup, Controller

# On v1 a cgroup is made in each hierarchy in turn, in no fixed order.
_HIERARCHIES: tuple[Controller, ...] = ("cpu", "memory", "cpuset")


class Arrivals:
    def __init__(self) -> None:
        """Raises OSError if the machine has no inotify instance to spare."""
        self._inotify = INotify(nonblocking=True)
        self._watches: dict[str, int] = {}

    def fileno(self) -> int:
        """Readable when a cgroup has come or gone."""
        return int(self._inotify.fileno())

    def clear(self) -> None:
        self._inotify.read(timeout=0)

    def watch(self, parents: Iterable[Cgroup], *, renew: bool = False) -> bool:
        """Whether any watch is new: a child may have come just before it. The kernel keeps a removed cgroup's watch."""
        wanted = {parent.directory(hierarchy) for parent in parents for hierarchy in _HIERARCHIES}
        for folder in self._watches.keys() - wanted:
            with contextlib.suppress(OSError):
                self._inotify.rm_watch(self._watches.pop(folder))
        count = len(self._watches)
        for folder in wanted if renew else wanted - self._watches.keys():
            with contextlib.suppress(OSError):
                self._watches[folder] = self._inotify.add_watch(folder, flags.CREATE | flags.DELETE)
        return len(self._watches) > count

    def close(self) -> None:
        self._inotify.close()
