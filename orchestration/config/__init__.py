"""From what a user typed to a checked experiment. Begin with `plan` in planning.py.

reading     toml.py, overrides.py (settings), recipes.py (methods), user_files.py and functions/ (a user's code)
the result  experiment.py, naming.py (its folder), other_task.py (a trained one, in another task)
checks      limits.py (any machine), machine.py and needs.py (this machine), rehearsal.py (a user's method)
population.py has what planning must know of seeds that are trained as one batch.
"""
