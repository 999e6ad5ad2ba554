"""RLlib's SAC, and its episode buffer in an actor. RLlib is imported only once our Ray runs."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch

from echelon.core.arrays import Array
from echelon.core.environment import environment
from echelon.orchestration.placement.host import Placement
from echelon.orchestration.ray.local import local_ray

from .job import Job

Episode = tuple[Array, Array, Array]  # observations, and one fewer of actions and rewards

# Where RLlib's own example, examples/algorithms/sac/halfcheetah_sac.py, departs from the defaults.
_TUNED = {
    "initial_alpha": 1.001,
    "actor_lr": 2e-4,
    "critic_lr": 8e-4,
    "alpha_lr": 9e-4,
    "n_step": (1, 5),
    "target_network_update_freq": 1,
    "replay_buffer_config": {"type": "PrioritizedEpisodeReplayBuffer", "capacity": 100_000, "alpha": 0.6, "beta": 0.4},
}
_TUNED_MODEL = {
    "fcnet_activation": "relu",
    "fcnet_kernel_initializer": "xavier_uniform_",
    "head_fcnet_activation": None,
    "head_fcnet_kernel_initializer": "orthogonal_",
    "head_fcnet_kernel_initializer_kwargs": {"gain": 0.01},
}


class _Buffer:
    def __init__(self, episodes: Sequence[Episode], steps: int, gamma: float) -> None:
        episode = import_module("ray.rllib.env.single_agent_episode").SingleAgentEpisode
        buffers = import_module("ray.rllib.utils.replay_buffers")
        buffer = buffers.EpisodeReplayBuffer(sum(len(rewards) for *_, rewards in episodes))
        for observations, actions, rewards in episodes:
            columns = {"observations": list(observations), "actions": list(actions), "rewards": list(rewards)}
            buffer.add(episode(**columns, truncated=True, len_lookback_buffer=0))
        # As its DQN and SAC call it.
        self._sample = partial(buffer.sample, batch_length_T=0, n_step=steps, gamma=gamma, sample_episodes=True)

    def sample(self, rows: int) -> dict[str, Array]:
        """Returns rows as arrays, which cost far less to send than its episode objects."""
        sampled = self._sample(rows)
        return {
            "observations": np.array([each.observations.data for each in sampled]),
            "action": np.array([each.actions.data[0] for each in sampled]),
            "reward": np.array([each.rewards.data[0] for each in sampled]),
            "terminated": np.array([each.is_terminated for each in sampled]),
        }


def table(
    placement: Placement, episodes: Sequence[Episode], steps: int, gamma: float, name: str
) -> Callable[[int], Any]:
    actor = placement.host(f"rllib-{name}", partial(_Buffer, episodes, steps, gamma))
    return lambda rows: actor.call(_Buffer.sample, rows).result()


def train(job: Job) -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(job.threads)
    with local_ray("rllib"), environment({"HOME": str(job.folder)}):  # it logs to ~/ray_results
        sac = import_module("ray.rllib.algorithms.sac").SACConfig
        evaluation = sac.overrides(
            explore=False, num_envs_per_env_runner=job.episodes, metrics_num_episodes_for_smoothing=job.episodes
        )
        algorithm = (
            sac()
            .environment(job.task)
            .training(**_TUNED, num_steps_sampled_before_learning_starts=job.warmup)
            .rl_module(model_config=_TUNED_MODEL)
            .debugging(seed=job.seed)
            .reporting(min_sample_timesteps_per_iteration=job.every, min_time_s_per_iteration=0)
            .evaluation(evaluation_interval=1, evaluation_duration=job.episodes, evaluation_config=evaluation)
            .build_algo()
        )
        steps = 0
        while steps < job.steps:
            result = algorithm.train()
            steps = int(result["num_env_steps_sampled_lifetime"])
            job.report(steps, result["evaluation"]["env_runners"]["episode_return_mean"])


if __name__ == "__main__":
    train(Job.model_validate_json(sys.argv[1]))
