"""`discrimen show`."""

from discrimen.cli.flags.files import ModelFile


def show(model: ModelFile) -> None:
    """Describe a model's classes, features and method."""
    from discrimen.cli.display.model_summary import print_summary
    from discrimen.io.model_file import read_classifier

    print_summary(read_classifier(model))
