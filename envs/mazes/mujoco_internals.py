"""Stepping MuJoCo with its timers off. This is the only file that uses a private name of MuJoCo's.

The Python bindings time every stage of a step, which costs a tenth of the ant's physics. Only a C variable turns that
off, and for the whole process, so it is cleared just while a batch of ours is running.
"""

import ctypes
import sys
import threading
from typing import Any

import mujoco
from mujoco.batch import Batch


def timer_callback(symbol: str = "mjcb_time") -> ctypes.c_void_p:
    """Returns MuJoCo's pointer to its clock, or if that has moved a dummy, with which stepping is only slower."""
    try:
        bindings = ctypes.CDLL(sys.modules[mujoco.mj_step.__module__].__file__)
        return ctypes.c_void_p.in_dll(bindings, symbol)
    except AttributeError, KeyError, OSError, ValueError:
        return ctypes.c_void_p()


class TimersOff:
    """A context in which the callback is null. Threads may overlap in it, and the last to leave restores it."""

    def __init__(self, callback: ctypes.c_void_p) -> None:
        self._callback = callback
        self._lock = threading.Lock()
        self._inside = 0
        self._saved: int | None = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._saved = self._callback.value
                self._callback.value = None
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._callback.value = self._saved


timers_off = TimersOff(timer_callback())


class UntimedBatch(Batch):  # type: ignore[misc]
    """MuJoCo's `Batch`, with the timers off during its calls. The physics is the same."""

    def step(self, *args: Any, **options: Any) -> None:
        with timers_off:
            super().step(*args, **options)

    def forward(self, *args: Any, **options: Any) -> None:
        with timers_off:
            super().forward(*args, **options)

    def reset(self, *args: Any, **options: Any) -> None:
        with timers_off:
            super().reset(*args, **options)
