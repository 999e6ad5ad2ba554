"""TD3+BC (Fujimoto and Gu, 2021), offline: echelon train td3_bc.py:td3_bc Pendulum-v1 --set data=RUN"""

from echelon.learners import TD3
from echelon.methods import Method, Td3Settings, td3


class Td3BcSettings(Td3Settings):
    data_share: float = 1  # every row is the data's, so the run collects nothing
    alpha: float = 2.5  # the weight of the critic, against that of imitation


def td3_bc(settings: Td3BcSettings, task) -> Method:
    class TD3BC(TD3):
        def actor_loss(self, batch):
            action = self.actor(batch.inputs).tanh()
            value = self.q(batch.inputs, action)[0]
            imitation = (action - batch.action).square().mean()
            return -settings.alpha * value.mean() / value.abs().mean().detach() + imitation

    return td3(settings, task).with_network("flat", algorithm=TD3BC)
