"""The rooms' methods: a controller that a generator instructs, and the same network with no instructions."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from echelon.actors.stages import Playing, Stage
from echelon.core.data_file import DataFile, OwnFile
from echelon.core.errors import InputError, several, warn
from echelon.core.settings import Count, Whole, listed
from echelon.envs.kind import Defaults
from echelon.envs.rooms.floor import FLOORS, Floor
from echelon.envs.rooms.tasks import rooms_task, subgoal_task
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.methods.language.algorithms import generator_algorithm, imitation_algorithm, ppo_algorithm
from echelon.methods.language.behaviours import Expert, InstructionFollower, LanguageHierarchy
from echelon.methods.language.demonstrations import ParquetExport, RecordedEpisodes, usable_episodes
from echelon.methods.language.settings import ControllerSettings, GeneratorSettings, ImitationSettings
from echelon.methods.language.views import DemonstratedInstructions, DemonstratedMoves, Rollouts
from echelon.methods.method import Agent, Method
from echelon.methods.settings import RunSettings

CONTROLLER = "controller"  # the name of its table, learner, network and agent
OWN_CORRECTIONS = "own-corrections"  # the table of `corrections_file`
MOST_EPISODES = 10_000  # that are played as one batch


class RoomsSettings(RunSettings):
    """The settings of a method for the rooms, whose moves a PPO controller makes."""

    controller: ControllerSettings = ControllerSettings()

    @classmethod
    def check_task(cls, method: str, task: Task) -> None:
        if task.name not in FLOORS:
            raise InputError(f"{method} is for the tasks Rooms4 and Rooms6, and not for {task.name}")


class FlatPPOSettings(RoomsSettings):
    """The settings of `ppo` in the rooms."""

    lane_envs: Count = 24
    reward: Literal["sparse", "dense"] = "sparse"
    """`sparse` is MiniGrid's own. `dense` adds a quarter for each of the task's four sub-goals."""


class LanguageSettings(RoomsSettings):
    """The settings of `language`."""

    lane_envs: Count = 128
    demonstrations: Annotated[
        tuple[Count, ...],
        Field(min_length=1),
        BeforeValidator(listed),
        AfterValidator(lambda counts: tuple(dict.fromkeys(counts))),
    ] = (50,)
    """Episodes that the generator learns from. A list trains a generator for each, beside one controller."""
    demonstrations_file: OwnFile | None = None
    """Your own demonstrations in place of the expert's: all of them, or the first `demonstrations`. Those on
    held-out layouts are skipped."""
    c_plan: Count = 10
    """Steps after which the generator is asked again."""
    learned_end: bool = True
    """The controller also learns to tell when it has finished, and then asks at once."""
    hold: Annotated[Whole, Field(le=20)] = 0
    """A sub-goal pays once it has held for up to this many more steps (at most 20), so that the controller does not
    undo it before the next plan. `learned_end` takes at least 1."""
    corrections: Annotated[Whole, Field(le=MOST_EPISODES)] = 0
    """Episodes under the simulated overseer, from which the generator learns once more."""
    corrections_after: Count = 500_000
    """The steps at which those are played."""
    corrections_file: OwnFile | None = None
    """Corrections that `echelon guide` saved, which the generator learns from beside the demonstrations."""
    generator: GeneratorSettings = GeneratorSettings()
    imitation: ImitationSettings = ImitationSettings()

    @classmethod
    def preset_defaults(cls, preset: str) -> list[Defaults]:
        return [{"learned_end": False}] if preset == "paper" else []

    @model_validator(mode="before")
    @classmethod
    def _default_to_whole_file(cls, values: dict[str, Any]) -> dict[str, Any]:
        """With a file and no count, counts the episodes that can be learned from, since agents are named by it."""
        if "demonstrations" in values or not values.get("demonstrations_file"):
            return values
        try:
            file = DataFile.of(values["demonstrations_file"])
        except ValueError:
            return values  # the field will say why
        return values | {"demonstrations_file": file, "demonstrations": usable_episodes(file) or 1}


def ppo(settings: FlatPPOSettings, task: Task) -> Method:
    """A flat PPO agent in the rooms, with the language controller's network."""
    floor = FLOORS[task.name]
    behaviour = InstructionFollower(floor, "ppo")
    return Method(
        behaviours={"flat": behaviour},
        learners={"ppo": {"ppo": Network(settings.controller, Rollouts(floor), {"flat": 1}, ppo_algorithm)}},
        agents={"ppo": Agent(behaviour, "flat")},
        tasks={"flat": rooms_task(task.name, dense=settings.reward == "dense")},
    )


def language(settings: LanguageSettings, task: Task) -> Method:
    """A generator, trained on demonstrations, instructs a PPO controller in the rooms."""
    _check_combination(settings)
    floor = FLOORS[task.name]
    follower = InstructionFollower(floor, CONTROLLER)
    # To learn what finished looks like, the controller has to take a step after it.
    subgoals = subgoal_task(task.name, settings.hold, least_hold=settings.learned_end)

    stages: dict[str, Stage] = {}
    generators: dict[str, Network] = {}
    agents: dict[str, Agent] = {}
    if settings.corrections_file:
        source = RecordedEpisodes(settings.corrections_file, floor)
        stages[OWN_CORRECTIONS] = _file_stage(source, source.file.count, "corrections_file")
    for count in settings.demonstrations:
        generator = f"generator-{count}"
        alone = LanguageHierarchy(floor, generator, CONTROLLER, settings.c_plan, settings.learned_end)
        overseen = replace(alone, overseer=True)
        agents[f"language-{count}"] = Agent(alone, CONTROLLER)
        agents[f"overseen-{count}"] = Agent(overseen, CONTROLLER)

        demonstrations = _demonstrations_table(count)
        stages[demonstrations] = _demonstrations_stage(settings, task, count)
        tables = [demonstrations, OWN_CORRECTIONS] if settings.corrections_file else [demonstrations]
        view = DemonstratedInstructions(floor)
        generators[generator] = Network(
            settings.generator, view, _even_mix(tables), generator_algorithm, trunk=generator
        )
        if settings.corrections:  # the same trunk is trained once more, with them
            corrections = f"corrections-{count}"
            stages[corrections] = Stage(
                Playing(task, overseen), settings.corrections, settings.corrections_after, ParquetExport(corrections)
            )
            generators[f"retraining-{count}"] = replace(generators[generator], mix=_even_mix([corrections, *tables]))
    agents[CONTROLLER] = Agent(follower, CONTROLLER)

    return Method(
        behaviours={CONTROLLER: follower},
        learners={CONTROLLER: _controller_networks(settings, floor), "generators": generators},
        agents=agents,
        tasks={CONTROLLER: subgoals},
        stages=stages,
        faults=_too_few_demonstrations(settings),
    )


def _check_combination(settings: LanguageSettings) -> None:
    if settings.corrections and settings.corrections_after > settings.steps:
        raise InputError(
            f"corrections_after = {settings.corrections_after:,} is past the run's {settings.steps:,} steps"
        )
    if settings.imitation.updates and len(settings.demonstrations) > 1:
        raise InputError("with imitation the controller depends on the demonstrations, so give one count, or sweep it")


def _controller_networks(settings: LanguageSettings, floor: Floor) -> dict[str, Network]:
    """Returns the controller's training by PPO, and by imitation if that is on. Both change the same weights."""
    view = Rollouts(floor, settings.learned_end)
    networks = {CONTROLLER: Network(settings.controller, view, {CONTROLLER: 1}, ppo_algorithm, trunk=CONTROLLER)}
    if settings.imitation.updates:
        mix = {_demonstrations_table(settings.demonstrations[0]): 1}
        networks["imitation"] = Network(
            settings.imitation, DemonstratedMoves(floor), mix, imitation_algorithm, trunk=CONTROLLER
        )
    return networks


def _demonstrations_table(count: int) -> str:
    return f"demonstrations-{count}"


def _demonstrations_stage(settings: LanguageSettings, task: Task, count: int) -> Stage:
    """Returns the stage that gives so many episodes, from the user's file or else from the expert."""
    floor = FLOORS[task.name]
    if settings.demonstrations_file:
        source = RecordedEpisodes(settings.demonstrations_file, floor, with_actions=bool(settings.imitation.updates))
        return _file_stage(source, count, "demonstrations_file")
    if count > MOST_EPISODES:
        raise InputError(f"demonstrations = {count:,} is past the limit of {MOST_EPISODES:,}")
    return Stage(Playing(task, Expert(floor)), count, files=ParquetExport(_demonstrations_table(count)))


def _file_stage(source: RecordedEpisodes, episodes: int, key: str) -> Stage:
    """Returns a stage that reads the user's files of the setting `key`.

    Beside the run's copy of them, in a folder of that name, it leaves a note of what was left out.
    """
    file = source.file
    notes = {}
    if file.parts:  # a run that is opened only to be read has none
        note = source.left_out_note()
        if file.count < episodes:
            raise InputError(f"demonstrations = {episodes:,}, but {file.name} has only {file.count:,}")
        if note:
            warn(f"{file.name}: {note}")
            notes[f"{key}/left-out.txt"] = f"{key}: {note}\n".encode()
    return Stage(source, episodes, files=lambda _: notes)


def _too_few_demonstrations(settings: LanguageSettings) -> dict[str, str]:
    """Returns a fault if an agent `language-N` would learn from fewer than N episodes of the user's file."""
    file = settings.demonstrations_file
    if not (file and file.parts):
        return {}
    count = max(settings.demonstrations)
    usable = usable_episodes(file)
    if count <= usable:
        return {}
    advice = f"give at most {usable:,}, or leave the key out to use them all" if usable else "add some that are"
    fault = (
        f"demonstrations = {count:,}, but only {usable:,} of the {several(file.count, 'episode')} in {file.name} "
        f"are on layouts that training may see; {advice}"
    )
    return {_demonstrations_table(count): fault}


def _even_mix(tables: list[str]) -> dict[str, float]:
    return dict.fromkeys(tables, 1 / len(tables))
