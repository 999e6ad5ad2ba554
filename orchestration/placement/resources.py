"""Amounts of CPUs, GPUs and memory."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Resources:
    """What a worker needs, or what a machine has. `a <= b` says that all of `a` fits in `b`."""

    cpus: float = 0
    gpus: float = 0
    memory: float = 0  # bytes

    def __add__(self, other: Resources) -> Resources:
        return Resources(self.cpus + other.cpus, self.gpus + other.gpus, self.memory + other.memory)

    def __sub__(self, other: Resources) -> Resources:
        return Resources(self.cpus - other.cpus, self.gpus - other.gpus, self.memory - other.memory)

    def __le__(self, other: Resources) -> bool:
        return self.cpus <= other.cpus and self.gpus <= other.gpus and self.memory <= other.memory

    def __str__(self) -> str:
        gpus = f"{self.gpus:,g} GPUs, " if self.gpus else ""
        return f"{self.cpus:,g} CPUs, {gpus}{self.memory / 1e9:,.1f} GB"
