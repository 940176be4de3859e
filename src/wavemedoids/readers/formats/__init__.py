"""File formats. `registry` opens a file as a `Table`, or reads it whole as `Curves`."""
