"""The built-in methods. Each is a function of its settings and the task."""

from collections.abc import Callable

from ..method import Method
from . import flat, hiro, language, switching

METHODS: dict[str, Callable[..., Method]] = {
    "hiro": hiro.hiro,
    "hiro-hindsight": hiro.hiro_hindsight,
    "options": switching.options,
    "td3": flat.td3,
    "shadow": flat.shadow,
    "explore-exploit": switching.explore_exploit,
    "switching-ensemble": switching.switching_ensemble,
    "language": language.language,
    "ppo": language.ppo,
}
