"""The subsampling scheme, which is linear in the rows and runs on any number of ranks."""
