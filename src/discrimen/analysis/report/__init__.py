"""The report, and the pages of evaluate and monitor. Start at `reporting`."""
