"""The result directory, CSV files and the report."""
