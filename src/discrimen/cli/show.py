"""`discrimen show`."""

from discrimen.cli.options import ModelFile


def show(model: ModelFile) -> None:
    """Describe a model's classes, features and method."""
    from discrimen.cli.portrait import print_portrait
    from discrimen.io.model_file import read_classifier

    print_portrait(read_classifier(model))
