"""The language method of Prakash et al. (2021), https://arxiv.org/abs/2110.04649. Its tasks are in `envs/rooms`.

A *generator* proposes an instruction, such as "open the red door", and a *controller* carries it out. An *overseer*
may replace a proposal. That is a script in training and evaluation, and a person under `echelon guide`.

Begin with `method.py`, which puts the parts together:

- acting: `behaviours.py`, and the networks in NumPy in `policies.py`
- learning: `views.py`, `ppo.py`, `supervised.py` and `controller.py`
- a user's files: `demonstrations.py`
- `echelon guide`: `guide.py`, `terminal.py`, `text_grid.py` and `understanding/`
"""
