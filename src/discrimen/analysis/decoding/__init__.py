"""Decoding: a shrunken LDA for each slice of the rows, such as each time point. Start at `decode`."""
