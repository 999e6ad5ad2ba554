"""Whether a method's datasets suit its task and the networks that sample them."""

import math

from echelon.actors.datasets.dataset import Dataset, Summary
from echelon.core.errors import InputError, unknown, warn
from echelon.core.settings import flatten
from echelon.learners.network import Network
from echelon.methods.settings import DataSettings
from echelon.orchestration.config.experiment import Experiment
from echelon.replay.episodes import start_column

_ROUNDING = 1e-5  # of an action that is stored as float32


def check_datasets(experiment: Experiment) -> None:
    """Reads each dataset once. Raises `InputError` for a mismatch, and warns of what may be one."""
    if isinstance(experiment.settings, DataSettings):
        _check_data_settings(experiment, experiment.settings)
    for table, dataset in experiment.method.datasets.items():
        _check_is_a_setting(experiment, table, dataset)
        if not dataset.source:
            raise InputError(f"the data of table {table} must be given by its folder, and not by its hash")
        task = experiment.task_of(table)
        summary = dataset.summary(task)
        for name, network in experiment.method.networks.items():
            if network.mix.get(table):
                _check_columns(name, network, dataset, summary)
                _check_action_range(experiment, name, network, dataset, summary)
        for caveat in dataset.source.caveats(task.name, experiment.task_settings.model_dump(mode="json")):
            warn(f"Note on the data {dataset.name}: {caveat}")


def dataset_steps(experiment: Experiment) -> int:
    """Returns the steps in all of an experiment's datasets. Those of a stored run are unknown, and count as none."""
    datasets = experiment.method.datasets.items()
    return sum(each.summary(experiment.task_of(table)).steps for table, each in datasets if each.source)


def _check_data_settings(experiment: Experiment, settings: DataSettings) -> None:
    if not settings.data and settings.data_share not in (0, DataSettings().data_share):
        raise InputError(f"data_share = {settings.data_share:g} needs data, such as --set data=RUN")
    if settings.data and settings.data not in experiment.method.datasets.values():
        raise InputError(
            f"{experiment.recipe.name} does not use the data that it is given; return "
            "method.with_data(settings.data, settings.data_share)"
        )


def _check_is_a_setting(experiment: Experiment, table: str, dataset: object) -> None:
    """Only then does the run record the data's hash, and open without the data."""
    recorded = [value for _, value in flatten(experiment.settings.model_dump())]
    if not (isinstance(dataset, Dataset) and dataset.digest in recorded):
        raise InputError(
            f"the data of table {table} is {dataset!r:.60}, but must be the value of a setting. Declare one as "
            "`demos: Dataset | None = None`, use `settings.demos`, and give it with --set demos=RUN"
        )


def _check_columns(name: str, network: Network, dataset: Dataset, summary: Summary) -> None:
    cut = network.view.cut
    for column in (*cut.first, *cut.last, *cut.every, *cut.later, start_column(cut.at_decisions)):
        if column not in summary.columns:
            raise InputError(
                f"network {name} reads a column that the data {dataset.name} lacks: "
                f"{unknown('column', column, sorted(summary.columns))}"
            )


def _check_action_range(
    experiment: Experiment, name: str, network: Network, dataset: Dataset, summary: Summary
) -> None:
    """A view divides stored actions by `action_range`, and a network's outputs lie within ±1."""
    cut = network.view.cut
    if "action" not in (*cut.first, *cut.every):
        return
    action_range = getattr(network.view, "action_range", getattr(experiment.settings, "action_range", 1))
    if summary.largest_action > action_range + _ROUNDING:
        needed = math.ceil(100 * (summary.largest_action - _ROUNDING)) / 100
        raise InputError(
            f"the data {dataset.name} has actions of up to {summary.largest_action:.3g} of the task's range, but "
            f"network {name} acts within {action_range:g} of it; set action_range={needed:g}"
        )
