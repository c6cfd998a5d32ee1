"""`discrimen show`."""

from typing import Annotated

from typer import Option

from discrimen.cli.flags.file_flags import ModelFile


def show(
    model: ModelFile,
    points_to_double: Annotated[
        float, Option(metavar="X", help="scorecard: the points that double the odds.")
    ] = 20,
    favours: Annotated[
        str | None, Option(metavar="CLASS", help="scorecard: the class that points favour.")
    ] = None,
) -> None:
    """Describe a model's classes, features and method, and print a scorecard's points."""
    from discrimen.cli.display.model_summary import print_summary
    from discrimen.model_file import read_classifier
    from discrimen.scorecard.card import Card

    classifier = read_classifier(model)
    card = Card.of(classifier, points_to_double, favours=favours) if classifier.scorecard else None
    print_summary(classifier, card)
