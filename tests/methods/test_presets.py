"""A method skips the defaults that it has no setting for, so only these tests notice a key that none has."""

from contextlib import suppress

import pytest

from echelon.core.errors import InputError
from echelon.core.settings import fields, flatten
from echelon.envs.registry import kind_of, summaries, task_name
from echelon.methods.presets import PRESETS
from echelon.methods.registry import METHODS
from echelon.orchestration.config.recipes import find_recipe
from tests.rigs import REACH

GYMNASIUM_TASKS = [REACH, "Pendulum-v1"]  # with goals, and without


def settings_of_methods_for(task):
    found = []
    for method in METHODS:
        settings = find_recipe(method).settings
        with suppress(InputError):
            settings.check_task(method, task)
            found.append(settings)
    return found


def unknown_keys(layers, settings_classes):
    known = {key for settings in settings_classes for key in fields(settings)}
    return {key for layer in layers for key, _ in flatten(layer)} - known


@pytest.mark.parametrize("name", [*summaries(), *GYMNASIUM_TASKS])
def test_every_default_on_a_task_is_a_setting_of_a_method_that_runs_on_it(name):
    kind = kind_of(name)
    task = kind.make(task_name(name), kind.settings())
    settings_classes = settings_of_methods_for(task)
    assert settings_classes

    sources = {f"{type(kind).__name__}.defaults": kind.defaults(task)}
    for preset in PRESETS:
        sources[f"{type(kind).__name__}.preset_changes({preset})"] = [kind.preset_changes(task, preset)]
        for settings in settings_classes:
            sources[f"{settings.__name__}.preset_defaults({preset})"] = settings.preset_defaults(preset)
    for source, layers in sources.items():
        assert not unknown_keys(layers, settings_classes), source


@pytest.mark.parametrize("preset", PRESETS)
def test_every_key_of_a_preset_is_a_setting_of_a_method_that_uses_it(preset):
    every_class = [find_recipe(method).settings for method in METHODS]
    users = [settings for settings in every_class if PRESETS[preset] in settings.preset_defaults(preset)]
    assert not unknown_keys([PRESETS[preset]], users)


def test_a_misspelt_or_misplaced_key_is_noticed():
    layer = {"c_train": 5, "c_trian": 5, "low": {"tau": 0.1, "correction": True}}
    assert unknown_keys([layer], [find_recipe("hiro").settings]) == {"c_trian", "low.correction"}
