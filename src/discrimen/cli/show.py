"""`discrimen show`."""

from discrimen.cli.options import ModelFile


def show(model: ModelFile) -> None:
    """Say what a model is: its classes, its features and how it was fitted."""
    from discrimen.cli.portrait import print_portrait
    from discrimen.io.model_file import read_classifier

    print_portrait(read_classifier(model))
