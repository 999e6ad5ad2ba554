"""The rooms' methods: a controller that a generator instructs, and the same network with no instructions."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from echelon.actors.stages import Playing, Stage
from echelon.core.data_file import DataFile, OwnFile
from echelon.core.errors import InputError, warn
from echelon.core.settings import Count, Whole, listed
from echelon.envs.kind import Defaults
from echelon.envs.rooms.floor import FLOORS, Floor
from echelon.envs.rooms.tasks import rooms_task, subgoal_task
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.methods.language.algorithms import generator_algorithm, imitation_algorithm, ppo_algorithm
from echelon.methods.language.behaviours import Expert, Guided, Instructed
from echelon.methods.language.demonstrations import Exported, Recorded
from echelon.methods.language.settings import GeneratorSettings, ImitationSettings, PPOSettings
from echelon.methods.language.views import Rollouts, ShownInstructions, ShownMoves
from echelon.methods.method import Agent, Method
from echelon.methods.settings import RunSettings

CONTROLLER = "controller"
MOST_EPISODES = 10_000  # that are played as one batch


class RoomsSettings(RunSettings):
    controller: PPOSettings = PPOSettings()

    @classmethod
    def check_task(cls, method: str, task: Task) -> None:
        if task.name not in FLOORS:
            raise InputError(f"{method} is for the tasks Rooms4 and Rooms6, and not for {task.name}")


class PpoSettings(RoomsSettings):
    lane_envs: Count = 24
    reward: Literal["sparse", "dense"] = "sparse"
    """`sparse` is MiniGrid's own. `dense` adds a quarter for each of the task's four sub-goals."""


class LanguageSettings(RoomsSettings):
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
    def _whole_file(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "demonstrations" in values or not values.get("demonstrations_file"):
            return values
        try:
            file = DataFile.of(values["demonstrations_file"])
        except ValueError:
            return values  # the field will say why
        return values | {"demonstrations_file": file, "demonstrations": file.count or 1}


def ppo(s: PpoSettings, task: Task) -> Method:
    """A flat PPO agent in the rooms, with the language controller's network."""
    floor = FLOORS[task.name]
    behaviour = Instructed(floor, "ppo")
    return Method(
        behaviours={"flat": behaviour},
        learners={"ppo": {"ppo": Network(s.controller, Rollouts(floor), {"flat": 1}, ppo_algorithm)}},
        agents={"ppo": Agent(behaviour, "flat")},
        tasks={"flat": rooms_task(task.name, dense=s.reward == "dense")},
    )


def language(s: LanguageSettings, task: Task) -> Method:
    """A generator, trained on demonstrations, instructs a PPO controller in the rooms."""
    # To learn what finished looks like, the controller has to take a step after it.
    floor, errands = FLOORS[task.name], subgoal_task(task.name, s.hold, least_hold=s.learned_end)
    if s.corrections and s.corrections_after > s.steps:
        raise InputError(f"corrections_after = {s.corrections_after:,} is past the run's {s.steps:,} steps")
    stages: dict[str, Stage] = {}
    generators: dict[str, Network] = {}
    agents: dict[str, Agent] = {}
    if file := s.corrections_file:
        stages["own-corrections"] = _recorded(Recorded(file, floor), file.count, "corrections_file")
    for count in s.demonstrations:
        name, shown, corrected = f"generator-{count}", f"demonstrations-{count}", f"corrections-{count}"
        guided = Guided(floor, name, CONTROLLER, s.c_plan, s.learned_end)
        watched = replace(guided, overseer=True)
        agents |= {f"language-{count}": Agent(guided, CONTROLLER), f"overseen-{count}": Agent(watched, CONTROLLER)}
        stages[shown] = _demonstrations(s, task, floor, count)
        tables = [shown, *["own-corrections"] * bool(file)]
        generators[name] = Network(
            s.generator, ShownInstructions(floor), _even(tables), generator_algorithm, trunk=name
        )
        if s.corrections:
            stages[corrected] = Stage(Playing(task, watched), s.corrections, s.corrections_after, Exported(corrected))
            generators[f"retraining-{count}"] = replace(generators[name], mix=_even([corrected, *tables]))

    view = Rollouts(floor, s.learned_end)
    controller = {CONTROLLER: Network(s.controller, view, {CONTROLLER: 1}, ppo_algorithm, trunk=CONTROLLER)}
    if s.imitation.updates:
        if len(s.demonstrations) > 1:
            raise InputError(
                "with imitation the controller depends on the demonstrations, so give one count, or sweep it"
            )
        mix = {f"demonstrations-{s.demonstrations[0]}": 1}
        controller["imitation"] = Network(s.imitation, ShownMoves(floor), mix, imitation_algorithm, trunk=CONTROLLER)
    behaviour = Instructed(floor, CONTROLLER)
    return Method(
        behaviours={CONTROLLER: behaviour},
        learners={CONTROLLER: controller, "generators": generators},
        agents=agents | {CONTROLLER: Agent(behaviour, CONTROLLER)},
        tasks={CONTROLLER: errands},
        stages=stages,
    )


def _demonstrations(s: LanguageSettings, task: Task, floor: Floor, count: int) -> Stage:
    if s.demonstrations_file:
        return _recorded(
            Recorded(s.demonstrations_file, floor, bool(s.imitation.updates)), count, "demonstrations_file"
        )
    if count > MOST_EPISODES:
        raise InputError(f"demonstrations = {count:,} is past the limit of {MOST_EPISODES:,}")
    return Stage(Playing(task, Expert(floor)), count, files=Exported(f"demonstrations-{count}"))


def _recorded(source: Recorded, episodes: int, key: str) -> Stage:
    """The run keeps a copy of the user's files, in a folder that is named after their setting, with a note of
    what was left out."""
    file = source.file
    copies = {f"{key}/{number:06d}.parquet": part for number, part in enumerate(file.parts)}
    if file.parts:
        left_out = source.left_out()
        if file.count < episodes:
            raise InputError(f"demonstrations = {episodes:,}, but {file.name} has only {file.count:,}")
        if left_out:
            warn(f"{file.name}: {left_out}")
            copies[f"{key}/left-out.txt"] = f"{key}: {left_out}\n".encode()
    return Stage(source, episodes, files=lambda _: copies)


def _even(tables: list[str]) -> dict[str, float]:
    return dict.fromkeys(tables, 1 / len(tables))
