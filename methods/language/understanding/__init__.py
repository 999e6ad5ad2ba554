"""Understanding what a person tells the rooms agent."""
