"""The built-in methods, and what a method is. Each is a function of its settings and the task."""
