"""From what a user typed to a checked experiment. Begin with `plan` in planning.py.

reading     toml.py, overrides.py (settings), recipes.py (methods)
the result  experiment.py, naming.py (its folder)
checks      limits.py (any machine), machine.py and needs.py (this machine), rehearsal.py (a user's method)
population.py has what planning must know of seeds that are trained as one batch.
"""
