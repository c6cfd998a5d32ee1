"""One page on a training table: what separates its classes, and how well a model does."""
