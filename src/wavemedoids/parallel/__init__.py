"""Threads, MPI ranks, array storage and progress: where and how work runs."""
