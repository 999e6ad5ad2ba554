"""Making the module for one part of an algorithm: a user's if the network names one, or else the built-in MLP."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from echelon.core.errors import InputError, described
from echelon.learners.models.mlp import MLPShape
from echelon.learners.models.modules import Copies, MLPModule
from echelon.learners.spec import MakeModule, NetworkSpec, Setup

_TRIAL_ROWS = 2


def make_model(network: NetworkSpec, setup: Setup, name: str, shape: MLPShape, twins: int) -> nn.Module:
    """Returns the module of the part called `name`, for all its twins and members, on the learner's device."""
    make = network.model.get(name) if isinstance(network.model, Mapping) else network.model
    if make is None:
        return MLPModule(shape, _initial_buffers(network, setup, name, shape, twins), twins)
    if network.trunk:
        raise InputError(
            f"only the built-in MLP can share a trunk, and the {name} is a model of your own; "
            "set shared_network=false, or give the Network no `trunk`"
        )
    modules = [_tried_module(make, name, shape.sizes[0], shape.sizes[-1]) for _ in range(twins * network.members)]
    module = modules[0] if len(modules) == 1 else Copies(modules, twins)
    return module.to(setup.device)


def _initial_buffers(network: NetworkSpec, setup: Setup, name: str, shape: MLPShape, twins: int) -> list[Tensor]:
    """Draws an MLP's weights. It takes the trunk of another network, if one has left it under `name`."""
    trunks = 1 if network.trunk else network.members
    trunk, head = shape.initial_buffers(twins * trunks, twins * network.members, setup.rng, setup.device)
    if network.trunk:
        trunk = setup.shared.setdefault(("trunks", network.trunk), {}).setdefault(name, trunk)
    return [trunk, head]


def _tried_module(make: MakeModule, name: str, inputs: int, outputs: int) -> nn.Module:
    """Makes a user's module and runs it once, which checks its sizes and gives lazy layers their weights."""
    wanted = f"the model for {name} must make an nn.Module that maps [n, {inputs}] to [n, {outputs}]"
    if isinstance(make, nn.Module):
        raise InputError(f"{wanted}; give its class or a function of (inputs, outputs), and not a finished module")
    try:
        module = make(inputs, outputs)
        with torch.no_grad():
            shape = list(module.eval()(torch.zeros(_TRIAL_ROWS, inputs)).shape)
    except Exception as error:
        raise InputError(f"{wanted}, but it failed: {described(error)}") from error
    if shape != [_TRIAL_ROWS, outputs]:
        raise InputError(f"{wanted}, but for n = {_TRIAL_ROWS} it gave {shape}")
    return module
