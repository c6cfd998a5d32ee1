"""One page on what separates the classes, and how well a model does. Start at `findings`."""
