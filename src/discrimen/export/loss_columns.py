from discrimen.bayes.loss import Loss, LossTerms, as_table, for_columns, loss_terms
from discrimen.classifier.classifier import Classifier


def exported_loss(loss: Loss | None, classifier: Classifier) -> LossTerms:
    """An export sees no table, so the model's columns settle whether ``loan-fee`` is one column or two."""
    table = as_table(loss)
    if table is not None:
        loss = for_columns(table, classifier.features.columns.__contains__)
    return loss_terms(loss, classifier.classes)
