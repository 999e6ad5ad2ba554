"""What networks see, and how published ones are run."""
