"""Watching new rows against a reference. Start at `watching`, and then read `events` and `reference`."""
