"""A program that waits for its standard input to close, then ends a local Ray and deletes its temporary folder.

When a driver is killed, Ray's two agents stay for over a minute, trying to report it to a cluster that is gone.
The driver holds the other end of this program's input, which the system closes however the driver ends.
"""

import shutil
import sys
import time
from contextlib import suppress

import psutil

_TRIES = 50
_PAUSE_SECONDS = 0.1


def processes_of(folder: str) -> list[psutil.Process]:
    """Returns this Ray's processes. They have the folder as their home, and name it or have a title like ray::Agent."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            if (folder in command or command.startswith("ray")) and process.environ().get("HOME") == folder:
                found += [process, *process.children(recursive=True)]
    return found


def sweep(folder: str) -> None:
    """Ends the Ray whose temporary folder this is, and deletes the folder."""
    for _ in range(_TRIES):  # a process may have been starting another
        processes = processes_of(folder)
        if not processes:
            break
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(_PAUSE_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    sweep(sys.argv[1])
