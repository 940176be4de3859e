"""The data quality counts in `Curves.faults` and summary.json."""

# "dropped" is the sum of the counts that follow it.
QUALITY_COUNT_LABELS = {
    "filled": "missing points filled",
    "duplicates": "exact duplicates counted once",
    "repeated_hour": "points in autumn's repeated hour averaged",
    "unrequested": "readings outside the requested window",
    "dropped": "readings dropped",
    "outside_window": "readings outside the window",
    "off_grid": "readings between the points of the grid",
    "stray": "readings with a stray timestamp",
    "beside_gap": "readings in intervals too incomplete to sum",
    "sentinels": "values such as -9999 that mark a missing reading",
    "register_dropouts": "register dropouts",
    "non_detections": "magnitudes that mark a non-detection",
    "register_resets": "register resets",
}
