"""The compiled extensions, built from src/_kernels."""
