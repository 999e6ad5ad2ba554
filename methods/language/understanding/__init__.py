"""Understanding what a person tells the rooms agent. `reading.understand` is the entry point.

`wording.py` tidies a line by rules, `intents.py` classifies each of its clauses with the sentence vectors of
`encoder.py`, and `reading.py` settles on an instruction or a question.
"""
