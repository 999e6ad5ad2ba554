"""Hierarchical guidance by language (Prakash et al., 2021). Its tasks are in `envs/rooms`."""
