"""Search algorithms. `neighbors.index` selects one from the metric's declared pruning.

All compute the final distances with the metric's own kernel, so their results are identical.
"""
