"""Composed settings are made of parts, and look like one flat group."""

import pickle

import pytest

from echelon.core.errors import InputError
from echelon.core.settings import Composed, Count, Positive, Section, fields
from echelon.orchestration.config.overrides import from_pairs, resolve


class Optimiser(Section):
    lr: Positive = 0.1
    tau: Positive = 0.5


class Model(Section):
    hidden: tuple[Count, ...] = (8, 8)


class Agent(Composed):
    batch: Count = 32
    optimiser: Optimiser = Optimiser(tau=0.25)
    model: Model = Model()


class SlowAgent(Agent):
    lr: Positive = 0.001


class Run(Section):
    low: Agent = Agent(batch=4)


def test_a_flat_key_reaches_its_part_and_leaves_the_parts_other_defaults():
    agent = Agent(batch="1k", lr="0.5", hidden=[3])
    assert (agent.batch, agent.optimiser, agent.model) == (1000, Optimiser(lr=0.5, tau=0.25), Model(hidden=(3,)))


def test_a_dump_has_flat_keys_and_reads_back_the_same():
    agent = Agent(lr=0.5)
    assert agent.model_dump(mode="json") == {"batch": 32, "lr": 0.5, "tau": 0.25, "hidden": [8, 8]}
    assert Agent.model_validate_json(agent.model_dump_json()) == agent == pickle.loads(pickle.dumps(agent))
    assert list(fields(Run)) == ["low.batch", "low.lr", "low.tau", "low.hidden"]


def test_a_parts_key_is_an_attribute_and_no_other_name_is():
    assert (Agent(lr=0.5).lr, Agent().hidden) == (0.5, (8, 8))
    assert not hasattr(Agent(), "momentum")


def test_a_copy_takes_flat_keys_and_checks_them():
    agent = Agent(lr=0.5)
    assert agent.model_copy(update={"tau": 1, "batch": 2}) == Agent(lr=0.5, tau=1, batch=2)
    assert agent.model_copy() == agent
    with pytest.raises(ValueError, match="greater than 0"):
        agent.model_copy(update={"tau": 0})


def test_a_subclass_that_redeclares_a_parts_key_changes_it_in_the_part_too():
    given, copied = SlowAgent(lr=0.5), SlowAgent().model_copy(update={"lr": 0.5})
    for agent, lr in [(SlowAgent(), 0.001), (given, 0.5), (copied, 0.5)]:
        assert agent.lr == agent.optimiser.lr == agent.model_dump()["lr"] == lr
    assert fields(SlowAgent).keys() == fields(Agent).keys()


def test_an_override_leaves_the_rest_of_its_group_as_the_method_has_it():
    assert resolve(Run, [], from_pairs([("LOW.Tau", 1)])).low == Agent(batch=4, tau=1)


@pytest.mark.parametrize(
    ("section", "key", "value", "message"),
    [
        (Run, "low.tau", 0, "^low.tau = 0: it should be greater than 0"),
        (Run, "low.batch", 0, "^low.batch = 0: "),
        (Run, "low.hidden", [8, 0], r"^low.hidden = \[8, 0\]: "),
        (Agent, "tau", 0, "^tau = 0: "),
        (SlowAgent, "lr", 0, "^lr = 0: "),
        (Run, "low.tua", 1, 'unknown key "low.tua"; did you mean "low.tau"'),
        (Run, "low.optimiser.tau", 1, 'unknown key "low.optimiser.tau"'),
    ],
)
def test_an_error_names_the_flat_key(section, key, value, message):
    with pytest.raises(InputError, match=message):
        resolve(section, [], from_pairs([(key, value)]))
