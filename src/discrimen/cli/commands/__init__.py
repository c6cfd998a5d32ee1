"""One file per command. Start at `fit`."""
