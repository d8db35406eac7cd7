"""Read a model from an MPS or LP file, from MathOpt, or from a recipe."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

import cpe
from cpe_spaces.mip.lp_format import parse_lp
from cpe_spaces.mip.model import Constraint, LinearModel, Variable, bounds, nonlinear

_MOST_CHARACTERS = 20_000_000
_EXTENSION = re.compile(r"\.(mps|lp)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_NONLINEAR_MPS = re.compile(
    r"^(?:QUADOBJ|QMATRIX|QSECTION|QCMATRIX|CSECTION|SOS|GENCONS|PWLOBJ| SC(?= +\S+ +\S+ +\S+$))\b",
    re.MULTILINE,
)
_LINEAR_FIELDS = {
    "name",
    "variables",
    "objective",
    "linear_constraints",
    "linear_constraint_matrix",
}


def read_model(source: Any) -> LinearModel:
    """Return the model in a file, a MathOpt model, or the data of a recipe."""
    if isinstance(source, str | os.PathLike):
        return _from_file(os.fspath(source))
    if hasattr(source, "export_model"):
        return _from_proto(source.export_model())
    if isinstance(source, Mapping) and set(source) == set(LinearModel._fields):
        variables = [Variable(*variable) for variable in source["variables"]]
        constraints = [Constraint(*constraint) for constraint in source["constraints"]]
        return LinearModel(variables, constraints, source["minimize"])
    raise cpe.InputError(
        f"model must be the path of an MPS or LP file, or a MathOpt model; got a "
        f'{type(source).__name__}. PuLP writes such a file with writeLP("plan.lp"), and Pyomo and '
        'Gurobi with write("plan.lp")'
    )


def _from_file(path: str) -> LinearModel:
    from xopen import xopen

    if not (extension := _EXTENSION.search(path)):
        raise cpe.InputError(f"a model file's name must end in .mps or .lp, or .gz after: {path}")
    try:
        with xopen(path, "rt", threads=0, encoding="utf-8-sig") as file:
            text = file.read(_MOST_CHARACTERS + 1)
    except Exception as error:  # each kind of archive has errors of its own
        cause = getattr(error, "strerror", None) or error
        raise cpe.InputError(f"{path} cannot be read: {cause}") from None
    if len(text) > _MOST_CHARACTERS:
        raise cpe.TooLargeError(
            f"{path} has more than {_MOST_CHARACTERS:,} characters; a run solves the model "
            "hundreds of times, so use a smaller one"
        )
    return parse_lp(text, path) if extension[1].lower() == "lp" else _parse_mps(text, path)


def _parse_mps(text: str, path: str) -> LinearModel:
    from ortools.math_opt.io.python import mps_converter

    if found := _NONLINEAR_MPS.search(text):
        raise nonlinear(f"the keyword {found[0].strip()} in {path}")
    if not re.search(r"^ENDATA", text, re.MULTILINE):
        raise cpe.InputError(f"{path} has no ENDATA line, so it is cut short or not an MPS file")
    try:
        proto = mps_converter.mps_to_model_proto(text)
    except Exception as error:  # its type depends on which parts of OR-Tools are loaded
        raise cpe.InputError(f"{path} is not a valid MPS file: {error}") from None
    model = _from_proto(proto)
    # PuLP gives the direction only in a comment.
    return model._replace(minimize=False) if text.startswith("*SENSE:Maximize") else model


def _from_proto(proto: Any) -> LinearModel:
    """Read MathOpt's `ModelProto`."""
    for field, _ in proto.ListFields():
        if field.name not in _LINEAR_FIELDS:
            raise nonlinear(field.name.replace("_", " "))
    if proto.objective.quadratic_coefficients.coefficients:
        raise nonlinear("a quadratic objective")
    given, rows, cells = proto.variables, proto.linear_constraints, proto.linear_constraint_matrix
    linear = proto.objective.linear_coefficients
    objective = dict(zip(linear.ids, linear.values, strict=True))
    variables = [
        Variable(
            (given.names and given.names[at]) or f"#{key}",
            *bounds(given.lower_bounds[at], given.upper_bounds[at]),
            given.integers[at],
            objective.get(key, 0.0),
        )
        for at, key in enumerate(given.ids)
    ]
    constraints = {
        key: Constraint(*bounds(low, high), [], [])
        for key, low, high in zip(rows.ids, rows.lower_bounds, rows.upper_bounds, strict=True)
    }
    positions = {key: at for at, key in enumerate(given.ids)}
    for row, key, factor in zip(cells.row_ids, cells.column_ids, cells.coefficients, strict=True):
        constraints[row].columns.append(positions[key])
        constraints[row].factors.append(factor)
    return LinearModel(variables, list(constraints.values()), not proto.objective.maximize)
