"""One module per family of metrics. `distances.registry` lists them."""
