"""Hosting workers on threads or in child processes. Ray's actors are in `orchestration/ray`."""
