"""The locked rooms: their rules, their instructions, an expert, and MiniGrid itself."""
