"""The cores and memory that this process may use: the machine's, within the limits of its control groups.

Containers, Slurm and systemd set such limits, while the system goes on reporting the whole host.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the files with the limit and the usage, and the prefix of the totals in memory.stat.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


def cores() -> int:
    """Returns the number of whole cores that this process may use, which is at least one."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    return max(1, min([allowed, *_cpu_limits()]))


def total_memory() -> int:
    """Returns the bytes that this process could have if nothing else ran."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_limits())])


def available_memory() -> int:
    """Returns the bytes that are free, or hold only cached files."""
    left = [max(0, limit - used) for limit, used in _memory_limits()]
    return min([psutil.virtual_memory().available, *left])


def _cpu_limits() -> Iterator[int]:
    for group in _groups("cpu"):
        words = _words(group / "cpu.max")  # cgroup v2
        if not words:
            words = _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():  # no limit is "max" or -1
            quota, period = map(int, words)
            yield quota // period


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Yields each limit in bytes, and how much of it is used."""
    for group in _groups("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            limit = _number(group / limit_file)
            if limit is None:
                continue
            words = _words(group / "memory.stat")
            stat = dict(zip(words[::2], words[1::2], strict=True))
            cached = sum(int(stat.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
            usage = _number(group / usage_file) or 0
            yield limit, max(0, usage - cached)


def _groups(controller: str) -> Iterator[Path]:
    """Yields the folders of this process's group and of all above it. In a container only the topmost may exist."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        top = _GROUPS / controller if controllers else _GROUPS  # v2 has one tree, and names no controllers
        group = Path(name.lstrip("/"))
        yield from (top / each for each in (group, *group.parents))


def _number(file: Path) -> int | None:
    text = _text(file).strip()
    return int(text) if text.isdigit() else None


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text()
    return ""
