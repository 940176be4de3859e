"""The subcommands. NAME.py defines the click command NAME, which `main.COMMANDS` lists."""
