"""Numbers, sums and choices in SQL, in forms that every database reads alike."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeAlias

from sqlglot import exp

Sql: TypeAlias = exp.Expr

# SQLite limits the depth of an expression and the arguments of a function, so long ones are nested in runs.
_RUN = 50
_SHORT_DECIMAL = 12


def number(value: float) -> Sql:
    """A long decimal gets an exponent, without which DuckDB would read it as fixed point and round it."""
    text = repr(abs(float(value)))
    literal = exp.Literal.number(text if "e" in text or len(text) <= _SHORT_DECIMAL else f"{text}e0")
    return exp.Neg(this=literal) if value < 0 else literal


def as_double(value: Sql) -> Sql:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def total(terms: Iterable[Sql]) -> Sql:
    def add(run: Sequence[Sql]) -> Sql:
        return exp.Paren(this=reduce(lambda left, right: exp.Add(this=left, expression=right), run))

    return _in_runs(add, [term.copy() for term in terms])


def weighted_sum(terms: Iterable[Sql], weights: Iterable[float], constant: float) -> Sql:
    return total([number(constant), *(term * number(w) for term, w in zip(terms, weights, strict=True))])


def largest(terms: Iterable[Sql]) -> Sql:
    return _extreme(exp.Greatest, terms)


def least(terms: Iterable[Sql]) -> Sql:
    return _extreme(exp.Least, terms)


def _extreme(function: type[exp.Func], terms: Iterable[Sql]) -> Sql:
    """Databases differ on what it makes of a NULL, so nothing may depend on that."""

    def of_run(run: Sequence[Sql]) -> Sql:
        first, *rest = run
        return function(this=first, expressions=rest, ignore_nulls=False) if rest else first

    return _in_runs(of_run, [term.copy() for term in terms])


def first_of(choices: Iterable[tuple[Sql, Sql]], otherwise: Sql | None = None) -> Sql:
    """The value of the first condition that holds."""
    return exp.Case(
        ifs=[exp.If(this=when.copy(), true=then.copy()) for when, then in choices], default=otherwise
    )


def _in_runs(combine: Callable[[Sequence[Sql]], Sql], terms: Sequence[Sql]) -> Sql:
    if len(terms) <= _RUN:
        return combine(terms)
    return _in_runs(combine, [combine(terms[at : at + _RUN]) for at in range(0, len(terms), _RUN)])
