"""Starting a network from another run's weights.

source.py     reading the other run
matching.py   the settings that come along with the weights, and naming one that differs
checks.py     trying the weights in real algorithms, and the rules for shared trunks and frozen networks
planning.py   choosing a network of the other run for each one here
"""
