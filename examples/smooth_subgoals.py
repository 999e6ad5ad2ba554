"""HIRO whose high level prefers subgoals that change slowly: echelon train smooth_subgoals.py:smooth_hiro PointMaze"""

from echelon.learners import TD3
from echelon.methods import HiroSettings, Method, hiro


class SmoothSettings(HiroSettings):
    smoothness: float = 0.01  # a setting of its own, so `--set smoothness=0.1` works


def smooth_hiro(settings: SmoothSettings, task) -> Method:
    class SmoothTD3(TD3):
        def actor_loss(self, batch):
            subgoal = self.actor(batch.inputs).tanh()
            next_subgoal = self.actor(batch.next_inputs).tanh()
            change = (next_subgoal - subgoal).square().mean()
            self.log("change", change)  # the metric learn/high/change
            return super().actor_loss(batch) + settings.smoothness * change

    return hiro(settings, task).with_network("high", algorithm=SmoothTD3)
