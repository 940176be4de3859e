"""The scikit-learn estimators. No other package imports scikit-learn at module level.

Each is a dataclass, whose generated `__init__` only stores the parameters, as scikit-learn
requires. `eq=False` and `repr=False` keep identity hashing and scikit-learn's `__repr__`.
"""
