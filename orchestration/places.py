"""The placements of an experiment's workers, each as a block that ends them."""

from __future__ import annotations

from contextlib import AbstractContextManager, closing
from typing import Any

import cloudpickle

from .child import ChildPlacement
from .experiment import Experiment
from .placement import Placement, ThreadPlacement


def on_threads(experiment: Experiment) -> AbstractContextManager[Placement]:
    return closing(ThreadPlacement(experiment.settings.timeout_seconds))


def in_children(experiment: Experiment) -> AbstractContextManager[Placement]:
    experiment.recipe.ship_by_value(cloudpickle)
    return closing(ChildPlacement(experiment.settings.timeout_seconds))


def on_actors(experiment: Experiment, title: str, *where: Any) -> AbstractContextManager[Placement]:
    """`where` is a placement group and its needs, as `RayPlacement` takes them."""
    import ray

    from .ray_placement import RayPlacement

    experiment.recipe.ship_by_value(ray.cloudpickle)
    return closing(RayPlacement(title, experiment.settings.timeout_seconds, *where))
