"""What planning must know of a population: seeds of one configuration whose updates are one batched product.

Each seed is still a run, with its own folder, collectors and shards. Only the learners meet, on threads of one
driver. `training/seed_batch.py` puts them there, and `learners/population.py` trains them.
"""

from collections.abc import Mapping
from dataclasses import replace

from echelon.core.errors import InputError
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.placement.resources import Resources


def check_population(experiment: Experiment) -> None:
    """Raises `InputError` if the experiment cannot be one seed of its population."""
    size = experiment.settings.population_size
    if experiment.settings.population_slot >= size:
        raise InputError(f"population_slot must be below population_size, which is {size}")
    if size > 1 and not experiment.task.fixed_length:
        raise InputError("a population needs rounds of equal length, as in the built-in mazes")


def split_off_driver(
    experiment: Experiment, workers: Mapping[str, Resources]
) -> tuple[Resources, dict[str, Resources]]:
    """Returns the resources of the workers that live in the driver, and by name those of all the others."""
    if experiment.settings.population_size == 1:
        return Resources(), dict(workers)
    learners = [name for name in workers if name.startswith("learner-")]
    in_driver = sum((workers[name] for name in learners), Resources())
    others = {name: resources for name, resources in workers.items() if name not in learners}
    return replace(in_driver, gpus=min(in_driver.gpus, 1)), others  # one process uses one GPU
