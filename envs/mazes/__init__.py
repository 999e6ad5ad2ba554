"""The ant and point mazes on MuJoCo."""
