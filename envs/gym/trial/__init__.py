"""The trial: before a run starts, it checks what training will rely on in a user's environment."""
