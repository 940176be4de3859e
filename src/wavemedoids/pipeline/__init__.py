"""The passes over curves that cluster, assign, classify and features share. No file is written.

`extraction` is the first pass, and the only one that labels need. `analysis` runs the second pass
on demand. A statistic of either pass is a file in `accumulators`.
"""
