"""A program that waits for its standard input to close, then ends the given processes and deletes a folder.

When a driver is killed, Ray's two agents stay for over a minute, trying to report it to a cluster that is gone.
The driver holds the other end of this program's input, which the system closes however the driver ends.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def sweep(folder: str, pids: list[str]) -> None:
    processes = []  # a Process knows its start time, so it never signals another that has got the same id
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(pid)))
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sweep(sys.argv[1], sys.argv[2:])
