"""The `echelon` command."""
