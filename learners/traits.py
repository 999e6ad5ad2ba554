"""What a network's weights depend on. A run records it, so that another can take them without running its code."""

from typing import Any

from echelon.learners.network import Network
from echelon.learners.views.choices import CorrectedSubgoal, StoredSubgoal
from echelon.learners.views.decisions import Decisions
from echelon.learners.views.subgoal_steps import SubgoalSteps
from echelon.policies.inputs import subgoals_of
from echelon.policies.subgoals import SubgoalSpace, as_space

# Keys of a network's own settings.
SHAPING_KEYS = ("algorithm", "hidden", "layer_norm", "normalise", "action_in_second_layer", "symmetry")
# What follows from the task and the method's code, each with its words for a message.
FACTS = {
    "input_size": "the number of inputs",
    "output_size": "the number of outputs",
    "member_count": "the number of members",
    "given_reach": "the reach of the subgoals that it is given",
    "set_reach": "the reach of the subgoals that it sets",
}


def network_traits(network: Network) -> dict[str, Any]:
    """Returns those of the `SHAPING_KEYS` and the `FACTS` that a network has, as JSON values."""
    settings = network.settings.model_dump(mode="json")
    traits = {key: settings[key] for key in SHAPING_KEYS if key in settings}
    inputs, outputs = network.view.sizes
    traits |= {"input_size": int(inputs), "output_size": int(outputs), "member_count": int(network.members)}
    return traits | {f"{role}_reach": float(space.reach) for role, space in subgoal_spaces(network).items()}


def subgoal_spaces(network: Network) -> dict[str, SubgoalSpace]:
    """Returns the spaces of the subgoals that a network is "given" and that it "set"s, as far as it has any."""
    view = network.view
    spaces = {}
    if isinstance(view, SubgoalSteps):
        spaces["given"] = as_space(view.space or subgoals_of(view.task))
    choice = view.choice if isinstance(view, SubgoalSteps | Decisions) else None
    if isinstance(choice, CorrectedSubgoal):
        choice = choice.stored
    if isinstance(choice, StoredSubgoal):
        spaces["set"] = choice.space
    return spaces
