"""Recording a method or a task that is given as a Python function, such as one from a notebook's cell.

recording.py     what a run stores: a script that rebuilds the function if one can, and otherwise its fingerprint
tasks.py         names a task's function, and finds it again for a stored run
script.py        writes that script, from the source of the function and of all that it uses
definitions.py   finds the source of one function or class
fingerprint.py   hashes a live function, which needs no source
references.py    tells a user's code from a library's, and what a function refers to
"""
