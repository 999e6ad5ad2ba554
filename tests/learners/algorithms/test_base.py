"""What `TorchAlgorithm` does for any algorithm that is written as losses."""

import numpy as np
import pytest
import torch
from torch import nn

from echelon.core.errors import InputError
from echelon.learners import (
    SAC,
    TD3,
    DiscreteSettings,
    DoubleDQN,
    FlatSettings,
    NetworkSettings,
    TorchAlgorithm,
    load_model,
)
from echelon.learners.models.published import TorchModel
from tests.learners.rigs import ACTIONS, BATCH, INPUTS, UPDATES, make_agent, transitions


class Cloning(TorchAlgorithm):
    def build(self):
        self.actor = self.add_model("actor", self.inputs, self.outputs, lr=1e-2, target=True)

    def actor_loss(self, batch):
        self.log("reward", batch.reward)
        return (self.actor(batch.inputs) - batch.action).square().mean()

    def step(self, batch):
        self.minimise(self.actor_loss, batch, self.actor)
        self.actor.update_target(0.5)


def with_statistics(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, outputs))


def cloning(**options):
    return make_agent(NetworkSettings(batch=BATCH), algorithm=Cloning, **options)


def train(algorithm, first_update=0):
    return algorithm.update(transitions(algorithm.members), first_update, np.random.default_rng(0))


@pytest.mark.parametrize("model", [None, with_statistics])
@pytest.mark.parametrize("members", [1, 2])
def test_a_restored_algorithm_goes_on_bit_for_bit(model, members):
    first, second = cloning(model=model, members=members), cloning(model=model, members=members)
    train(first)
    second.restore(first.state())
    assert train(first, UPDATES) == train(second, UPDATES)
    np.testing.assert_equal(first.state(), second.state())


@pytest.mark.parametrize("model", [None, with_statistics])
def test_the_published_model_gives_each_members_outputs(model):
    algorithm, inputs = cloning(model=model, members=2), transitions(1).inputs
    train(algorithm)
    arrays = algorithm.publish()
    published = TorchModel(cloning(model=model, members=2).published_module, arrays) if model else load_model(arrays)
    expected = algorithm.actor(torch.tensor(inputs).repeat(2, 1)).detach().view(2, -1, ACTIONS)
    np.testing.assert_allclose(published.outputs(inputs), expected, atol=1e-5)


@pytest.mark.parametrize("twins", [1, 2])
@pytest.mark.parametrize("model", [None, nn.Linear])
def test_a_model_takes_further_axes_before_its_rows(model, twins):
    part = cloning(model=model, members=2).add_model("more", INPUTS, 1, lr=1, twins=twins)
    inputs = torch.randn(3, 4, INPUTS)
    torch.testing.assert_close(part(inputs), torch.stack([part(each) for each in inputs], dim=-3))


def test_losses_and_a_users_metrics_are_reported_as_means():
    metrics = train(cloning())
    assert metrics.keys() == {"actor_loss", "reward"}
    assert metrics["reward"] == pytest.approx(transitions(1).reward.mean(), abs=1e-6)


def test_a_module_is_in_training_mode_only_where_its_gradient_is_found():
    algorithm = cloning(model=with_statistics)
    other = algorithm.add_model("other", INPUTS, ACTIONS, lr=1e-2)
    inputs = torch.randn(BATCH, INPUTS)

    def loss(inputs):
        with torch.no_grad():
            algorithm.actor(inputs)
        return (algorithm.actor(inputs) + algorithm.actor.target(inputs) + other(inputs)).mean()

    algorithm.minimise(loss, inputs, algorithm.actor)
    counts = {key: int(array) for key, array in algorithm.state().items() if key.endswith("num_batches_tracked")}
    assert [key for key, count in counts.items() for _ in range(count)] == ["actor.online.1.num_batches_tracked"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model": lambda inputs, outputs: nn.Linear(inputs, 1)}, r"maps \[n, 5\] to \[n, 3\].* gave \[2, 1\]"),
        ({"model": lambda inputs, outputs: nn.Linear(1, outputs)}, "but it failed"),
        ({"model": nn.Linear(INPUTS, ACTIONS)}, "not a finished module"),
        ({"model": {"acter": nn.Linear}}, "acter.*actor"),
        ({"model": nn.Linear, "trunk": "one"}, "only the built-in MLP can share a trunk"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        cloning(**options)


@pytest.mark.parametrize(
    ("base", "settings", "acting"),
    [
        (TD3, FlatSettings(), "actor"),
        (SAC, FlatSettings.model_validate({"algorithm": "sac"}), "actor"),
        (DoubleDQN, DiscreteSettings(), "q"),
    ],
)
def test_a_part_that_is_added_earlier_does_not_act_in_the_policys_place(base, settings, acting):
    class Extended(base):
        def build(self):
            self.add_model("extra", self.inputs, self.outputs, lr=1e-3)
            super().build()

    algorithm = make_agent(settings, algorithm=Extended)
    np.testing.assert_equal(algorithm.publish()["w0"], algorithm.parts[acting].module.publish()["w0"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (lambda part, x: (part(x).mean(), x, part), "the function and not its result"),
        (lambda part, x: (lambda x: part(x).mean(), x, part.module), "was given a MLPModule"),
        (lambda part, x: (lambda x: None, x, part), "not NoneType"),
        (lambda part, x: (part, x, part), r"shape \[16, 3\]; take the mean"),
        (lambda part, x: (lambda x: part(x).mean().detach(), x, part), "has no gradient"),
    ],
)
def test_a_mistake_in_a_call_of_minimise_is_named(arguments, complaint):
    algorithm = cloning()
    with pytest.raises(InputError, match=complaint):
        algorithm.minimise(*arguments(algorithm.actor, torch.zeros(BATCH, INPUTS)))
