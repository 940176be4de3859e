"""A module per area. Each registers its cases with `bench.harness.case.register_case`."""
