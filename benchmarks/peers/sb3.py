# mypy: disable-error-code="import-not-found"
"""Stable-Baselines3's TD3, with the noise that its RL Zoo gives MuJoCo tasks."""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise

from .job import Job

_UPDATES = 50  # in one call


def agent(task: str, small: bool, device: str = "cpu", seed: int = 0, warmup: int = 0) -> Any:
    env = gymnasium.make(task)
    zeros = np.zeros_like(env.action_space.sample())
    sizes: dict[str, Any] = {"batch_size": 128, "policy_kwargs": {"net_arch": [128, 128]}} if small else {}
    noise = NormalActionNoise(zeros, zeros + 0.1)
    return TD3("MlpPolicy", env, learning_starts=warmup, action_noise=noise, seed=seed, device=device, **sizes)


def updating(model: Any, table_steps: int) -> Callable[[], int]:
    """Fills the model's replay buffer with noise, and returns a function that does some updates and counts them."""
    buffer = model.replay_buffer
    rng = np.random.default_rng(0)
    for column in (buffer.observations, buffer.next_observations, buffer.actions, buffer.rewards):
        column[:table_steps] = rng.uniform(-1, 1, column[:table_steps].shape)
    buffer.pos = table_steps
    model.set_logger(Logger(None, []))

    def update() -> int:
        model.train(_UPDATES, model.batch_size)
        return _UPDATES

    return update


def on_threads(work: Callable[[], int], threads: int) -> Callable[[], int]:
    def threaded() -> int:
        torch.set_num_threads(threads)
        return work()

    return threaded


def train(job: Job) -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(job.threads)
    model = agent(job.task, job.small, seed=job.seed, warmup=job.warmup)
    model.set_logger(Logger(None, []))
    envs = make_vec_env(job.task, job.episodes, seed=job.seed + 1)
    while model.num_timesteps < job.steps:
        model.learn(job.every, reset_num_timesteps=False)
        job.report(model.num_timesteps, float(np.mean(evaluate_policy(model, envs, job.episodes)[0])))


if __name__ == "__main__":
    train(Job.model_validate_json(sys.argv[1]))
