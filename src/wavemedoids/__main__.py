"""The entry point of `python -m wavemedoids`."""

from wavemedoids.cli.main import main

main()
