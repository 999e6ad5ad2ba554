"""Timing whole commands from outside, so that every side pays for its own start."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from echelon.core.errors import InputError
from echelon.runs.folder import find_runs
from echelon.runs.progress import Progress
from echelon.runs.status import current_status

_POLL_SECONDS = 0.25
_MEMORY_SECONDS = 5  # reading the proportional set size is slow
_GRACE_SECONDS = 30
_LOG_TAIL = 3000  # characters that are shown of a failed command's output


@dataclass
class Timed:
    """What a command cost, and whether it met the condition that it ran until."""

    seconds: float = 0
    reached: bool = False
    memory: int = 0  # the peak of all its processes, with shared pages counted once
    resident: int = 0  # the same, with shared pages counted in each


def echelon(*words: object, settings: Mapping[str, object] = {}) -> list[str]:
    """Returns the arguments that run an `echelon` command."""
    overrides = [f"--set={key}={value}" for key, value in settings.items()]
    return [sys.executable, "-m", "echelon.cli", *map(str, words), *overrides]


def wall_seconds(*words: object) -> float:
    """Returns how long an `echelon` command takes. Unlike `timed` it does not poll, so it suits short commands."""
    began = time.perf_counter()
    subprocess.run(echelon(*words), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def timed(
    command: list[str], until: Callable[[], bool] = lambda: False, cap: float = math.inf, memory: bool = False
) -> Timed:
    """Runs a command to its end, or until the condition holds, or for `cap` seconds."""
    result = Timed()
    memory_read_at = 0.0
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = psutil.Popen(command, stdout=log, stderr=log, cwd=Path(__file__).parent.parent)
        try:
            while process.poll() is None and not result.reached and result.seconds < cap:
                with suppress(psutil.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                result.seconds = time.perf_counter() - began
                result.reached = until()
                if memory and result.seconds - memory_read_at >= _MEMORY_SECONDS:
                    memory_read_at = result.seconds
                    _record_memory(process, result)
            if process.poll():
                log.seek(0)
                output = log.read()[-_LOG_TAIL:].strip()
                print(output, file=sys.stderr)
                last_line = output.rpartition("\n")[2]
                raise subprocess.SubprocessError(f"exit code {process.poll()}: {last_line}")
        finally:
            _end(process)
    return result


def _record_memory(process: psutil.Process, result: Timed) -> None:
    with suppress(psutil.Error):
        sizes = [member.memory_full_info() for member in (process, *process.children(recursive=True))]
        result.memory = max(result.memory, sum(getattr(size, "pss", size.rss) for size in sizes))
        result.resident = max(result.resident, sum(size.rss for size in sizes))


def _end(process: psutil.Process) -> None:
    """Ends a process and its children: nothing of one side may still run while the next is measured."""
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        psutil.wait_procs([process], _GRACE_SECONDS)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def progress(out: Path) -> list[Progress]:
    """Returns the progress of each run that has begun below a folder."""
    with suppress(InputError):
        return [current_status(run, config).progress for run in find_runs(out) if (config := run.config())]
    return []


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="echelon-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keeps this thread, and whatever it starts, to so many cores, where the system allows that."""
    if sys.platform != "linux":
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
