"""Placements, which host a run's workers: on threads, in child processes, or (in `ray/actors.py`) as Ray actors.

To add one, write a `Placement` (host.py) whose workers are `Remote`s (core/remote.py) that pass each call to a `Host`.
threads.py is the shortest example. Open it from `training/placements.py`, and let an allocation in
`supervision/pools.py` choose it.
"""
