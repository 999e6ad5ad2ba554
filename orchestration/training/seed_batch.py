"""Where the learners of a population's seeds meet: on threads of their driver. `learners/population.py` trains them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from echelon.learners.population import Population, SeedSlot
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.placement.host import Placement
from echelon.orchestration.training.placements import on_threads


class SeedBatch:
    """The runs that one driver trains. Unless they are a population, there is only one, and this does nothing."""

    def __init__(self, experiments: Sequence[Experiment]) -> None:
        size = experiments[0].settings.population_size
        slots = [experiment.settings.population_slot for experiment in experiments]
        learners = experiments[0].method.learners if size > 1 else {}
        self._populations = {learner: Population(size, slots) for learner in learners}

    def slots(self, experiment: Experiment) -> dict[str, SeedSlot]:
        """Returns one run's place in the population of each learner."""
        slot = experiment.settings.population_slot
        return {learner: SeedSlot(population, slot) for learner, population in self._populations.items()}

    @contextmanager
    def learner_placement(self, experiment: Experiment, usual: Placement) -> Iterator[Placement]:
        if not self._populations:
            yield usual
            return
        with on_threads(experiment) as threads:
            yield threads

    def leave(self, experiment: Experiment) -> None:
        """The other seeds no longer wait for this run."""
        for population in self._populations.values():
            population.leave(experiment.settings.population_slot)
