"""What a method is (`method.py`), and the built-in ones. `registry.py` lists them, and says how to add one."""
