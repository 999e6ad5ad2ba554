"""Which peers are here, found without importing any."""

from __future__ import annotations

from importlib.metadata import distributions

from ..comparison import Unavailable

SB3, RLLIB, TORCHRL = "Stable-Baselines3", "RLlib", "TorchRL"
_NEEDS = {SB3: ["stable-baselines3"], RLLIB: ["ray", "dm-tree", "lz4", "ormsgpack", "pandas"], TORCHRL: ["torchrl"]}


def versions() -> dict[str, str]:
    found = {peer: [next(iter(distributions(name=name)), None) for name in names] for peer, names in _NEEDS.items()}
    return {peer: each[0].version for peer, each in found.items() if each[0] and all(each)}


def require(*peers: str) -> None:
    if missing := [peer for peer in peers if peer not in versions()]:
        raise Unavailable(f"needs {' and '.join(missing)}: run `make bench`, or install the extra `peers`")
