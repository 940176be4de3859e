"""The package's version, from the file that meson.build reads. `importlib.metadata` is slow."""

from pathlib import Path

VERSION = (Path(__file__).parents[1] / "VERSION").read_text("utf-8").strip()
