"""The placements of an experiment's workers, each as a block that ends them."""

from contextlib import AbstractContextManager, closing

import cloudpickle

from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.placement.children import ChildPlacement
from echelon.orchestration.placement.host import Placement
from echelon.orchestration.placement.threads import ThreadPlacement
from echelon.orchestration.ray.reservation import Bundles


def on_threads(experiment: Experiment) -> AbstractContextManager[Placement]:
    """Hosts workers on threads of this process."""
    return closing(ThreadPlacement(experiment.settings.timeout_seconds))


def in_children(experiment: Experiment, gpu: str | None = None) -> AbstractContextManager[Placement]:
    """Hosts each worker in a child process. `gpu` is the only CUDA device that they see."""
    experiment.recipe.ship_by_value(cloudpickle)
    variables = {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}
    return closing(ChildPlacement(experiment.settings.timeout_seconds, variables))


def on_actors(
    experiment: Experiment, title: str, *, bundles: Bundles | None = None, gpu: str | None = None
) -> AbstractContextManager[Placement]:
    """Hosts each worker in a Ray actor. `RayPlacement` explains the arguments."""
    import ray

    from echelon.orchestration.ray.actors import RayPlacement

    experiment.recipe.ship_by_value(ray.cloudpickle)
    return closing(RayPlacement(title, experiment.settings.timeout_seconds, bundles, gpu))
