"""The only code that writes a cgroup."""

import errno
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from slackwater.cgroups.files import read_text
from slackwater.cgroups.knobs import Write, magnitude

_GONE = (errno.ENOENT, errno.ENODEV)


@dataclass(frozen=True, slots=True)
class Failure:
    write: Write
    cause: str


class Writer:
    """Makes the cgroups hold what is wanted, and puts back what it replaced once that is no longer wanted."""

    def __init__(self, replaced: Mapping[str, str], remember: Callable[[Mapping[str, str]], None]) -> None:
        """`replaced` has the original text by file. `remember` must keep it for the next process."""
        self._replaced = dict(replaced)
        self._remember = remember

    def apply(self, wanted: Iterable[Write]) -> list[Failure]:
        """Every file is read each time, so a value that something else has reset is set again."""
        ours = {write.file: write.text for write in wanted}
        targets = self._replaced | ours
        found = {file: text.strip() for file in targets if (text := read_text(file)) is not None}
        changes = [Write(file, targets[file]) for file in found if found[file] != targets[file]]

        # Noted before they are overwritten, so that a crash cannot lose them.
        self._keep({change.file: found[change.file] for change in changes} | self._replaced)
        failures = [failure for change in _in_safe_order(changes, found) if (failure := _write(change))]
        unsettled = ours.keys() | {failure.write.file for failure in failures}
        self._keep(
            {file: text for file, text in self._replaced.items() if file in unsettled and not _is_gone(file, found)}
        )

        missing = (file for file in ours.keys() - found.keys() if not _is_gone(file, found))
        return failures + [Failure(Write(file, ours[file]), "the file is missing or unreadable") for file in missing]

    def _keep(self, replaced: dict[str, str]) -> None:
        if replaced != self._replaced:
            self._remember(replaced)
            self._replaced = replaced


def _is_gone(file: str, found: Mapping[str, str]) -> bool:
    return file not in found and not os.path.isdir(os.path.dirname(file))


def _in_safe_order(changes: list[Write], found: Mapping[str, str]) -> list[Write]:
    """cgroup v1 refuses a child that is wider than its parent: so widen from the top, then narrow from the bottom."""

    def position(change: Write) -> tuple[bool, int]:
        narrows = magnitude(change.text) < magnitude(found[change.file])
        depth = change.file.count("/")
        return narrows, -depth if narrows else depth

    return sorted(changes, key=position)


def _write(change: Write) -> Failure | None:
    try:
        descriptor = os.open(change.file, os.O_WRONLY | os.O_TRUNC)
        try:
            os.write(descriptor, change.text.encode())
        finally:
            os.close(descriptor)
    except OSError as error:
        return None if error.errno in _GONE else Failure(change, error.strerror or str(error))
    kept = read_text(change.file)
    return Failure(change, f"it reads back as {kept.strip()}") if kept and kept.strip() != change.text else None
