"""How new rows differ from reference rows, before their labels arrive. Start at `monitor`."""
