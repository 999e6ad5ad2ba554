"""The built-in methods. Each is a function of its settings and the task."""

from collections.abc import Callable

from echelon.methods import flat, hiro, switching
from echelon.methods.language import method as language
from echelon.methods.method import Method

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
