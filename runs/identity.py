"""Which settings tell one run from another. Each list includes the one before it."""

# These may differ when a run is resumed: they change neither its weights nor its records so far.
ADJUSTABLE = ("steps", "checkpoint_seconds", "timeout_seconds", "task.accept_faults")
# These also differ between the seeds of one configuration.
PER_SEED = (*ADJUSTABLE, "seed", "population_slot")
# These also leave what is learned as it is, apart from floating-point rounding, so a report pools over them.
INCIDENTAL = (*PER_SEED, "keep_episodes", "eval_every", "eval_episodes", "threads", "device", "population_size")
