"""The `wavemedoids` command. It parses flags, calls the pipeline and prints."""
