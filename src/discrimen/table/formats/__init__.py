"""One reader for each format, each of which gives blocks of Arrow columns. Start at `opening`."""
