"""Amounts of CPUs, GPUs and memory."""

from __future__ import annotations

from dataclasses import dataclass

from echelon.core.hardware import cores as cores


@dataclass(frozen=True)
class Resources:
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
        return f"{self.cpus:,g} CPUs, {f'{self.gpus:,g} GPUs, ' if self.gpus else ''}{self.memory / 1e9:,.1f} GB"
