"""Copying runs' metrics to Weights & Biases as they train.

tracker.py     in the command's process: it only queues rows, and never waits while runs train
uploader.py    in a child process: the only user of the wandb library
"""
