"""Numbers, sums and choices in SQL, in forms that every engine reads alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from sqlglot import exp

Sql: TypeAlias = exp.Expr

# SQLite limits the depth of an expression and the arguments of a function, so long ones are nested in runs.
_RUN = 50
_SHORT_DECIMAL = 12


def number(value: float) -> Sql:
    """A literal. A long one gets an exponent, without which DuckDB would round it to fixed point."""
    text = repr(abs(float(value)))
    if "e" not in text and len(text) > _SHORT_DECIMAL:
        text += "e0"
    literal = exp.Literal.number(text)
    return exp.Neg(this=literal) if value < 0 else literal


def call(function: str, *arguments: Sql | str | int) -> Sql:
    """A call of an engine's own function, which SQLGlot does not translate. Text becomes a literal."""
    return exp.Anonymous(this=function, expressions=[exp.convert(each, copy=True) for each in arguments])


def cast(value: Sql, sql_type: str) -> Sql:
    """A cast to an engine's own type, which SQLGlot does not translate."""
    return exp.Cast(this=value.copy(), to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=sql_type))


def as_double(value: Sql) -> Sql:
    return exp.Cast(this=value.copy(), to=exp.DataType.build("double"))


def is_null(value: Sql) -> Sql:
    return value.is_(exp.null())


def first_of(choices: Iterable[tuple[Sql, Sql]], otherwise: Sql | None = None) -> Sql:
    """The value that goes with the first condition to hold. If none does, `otherwise` or NULL."""
    branches = [exp.If(this=condition.copy(), true=value.copy()) for condition, value in choices]
    default = otherwise and otherwise.copy()
    if not branches:
        return default or exp.null()
    return exp.Case(ifs=branches, default=default)


def total(terms: Iterable[Sql]) -> Sql:
    def of_run(run: Sequence[Sql]) -> Sql:
        so_far = run[0]
        for term in run[1:]:
            so_far = exp.Add(this=so_far, expression=term)
        return exp.Paren(this=so_far)

    return _in_runs(of_run, [term.copy() for term in terms])


def weighted_sum(terms: Iterable[Sql], weights: Iterable[float], constant: float) -> Sql:
    products = [term * number(weight) for term, weight in zip(terms, weights, strict=True)]
    return total([number(constant), *products])


def largest(terms: Iterable[Sql]) -> Sql:
    return _extreme(exp.Greatest, terms)


def least(terms: Iterable[Sql]) -> Sql:
    return _extreme(exp.Least, terms)


def _extreme(function: type[exp.Func], terms: Iterable[Sql]) -> Sql:
    """Engines differ on what it makes of a NULL, so nothing may depend on that."""

    def of_run(run: Sequence[Sql]) -> Sql:
        first, *rest = run
        return function(this=first, expressions=rest, ignore_nulls=False) if rest else first

    return _in_runs(of_run, [term.copy() for term in terms])


def _in_runs(combine: Callable[[Sequence[Sql]], Sql], terms: Sequence[Sql]) -> Sql:
    if len(terms) <= _RUN:
        return combine(terms)
    runs = [combine(terms[start : start + _RUN]) for start in range(0, len(terms), _RUN)]
    return _in_runs(combine, runs)
