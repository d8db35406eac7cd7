"""Several files as one table, in which the column `file` tells them apart."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.data.cells import find_names
from cpe.data.formats.columns import Columns
from cpe.data.formats.headers import ReadOptions, Sheet, check_shape
from cpe.data.opening import extension


def open_columns(
    source: Any, names: Sequence[Any], options: ReadOptions, rest: Any = (), labels: Any = None
) -> Columns:
    """Return the `Columns` of a file or frame, or of a list of them, or a mapping by name."""
    import pandas as pd

    if not isinstance(source, list | tuple | Mapping | Iterator):
        return Columns(source, names, options, rest, labels)
    files = source if isinstance(source, Mapping) else _by_name(list(source))
    if not files:
        raise InputError("the list of files is empty; check the folder and the pattern")
    # Each file is read with the filters' columns first, since they hold no measurements.
    filters = [name for name in options.where or () if not any(find_names([name], names))]
    own = [name for name in (*filters, *names) if str(name).casefold() != "file"]
    count = None if labels is None else len(own) - len(names[labels:])
    parts, frames = [], []
    for name, file in files.items():
        parts.append(part := Columns(file, own, replace(options, where=None), rest, count))
        titles = [*own, *map(part.title, part.rest)]
        if len(set(titles)) < len(titles):
            raise InputError(f"{part.name}: several columns have one name; rename them")
        cells = zip(titles, map(part.column, part.named + part.rest), strict=True)
        frames.append(pd.DataFrame(dict(cells)).assign(file=str(name)).reset_index(drop=True))
        check_shape("the list of files", sum(map(len, parts)), len(titles))
    if not all(part.delimiter for part in parts):  # Or else pandas makes floats of whole numbers.
        frames = [frame.astype(object) for frame in frames]
    whole = pd.concat(frames, keys=range(len(frames)))
    stack = whole.set_axis(range(whole.shape[1]), axis=1).reset_index(drop=True)
    marks = {part.delimiter for part in parts}
    sheet = Sheet(
        [*whole.columns],
        lambda *_: stack,
        lambda row: parts[whole.index[row][0]].place(whole.index[row][1]),
        None if None in marks else ";" if ";" in marks else ",",
        guessed=any(part.guessed_header for part in parts),
        absent=lambda title: np.repeat([title not in each for each in frames], [*map(len, frames)]),
    )
    table = Columns(sheet, names, options, rest, labels)
    table.rest = [at for at in table.rest if table.title(at) != "file"]
    return table


def _by_name(paths: list[Any]) -> dict[str, Any]:
    """Name files without their extensions, and with as many folders as tell them apart."""
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("a list must hold paths; give DataFrames in a dict, by their names")
    places = [Path(path).absolute() for path in paths]
    places = [place.with_name(_stem(place)) for place in places]
    for depth in range(1, max((len(place.parts) for place in places), default=1) + 1):
        names = ["/".join(place.parts[-depth:]) for place in places]
        if len(set(names)) == len(names):
            return dict(zip(names, paths, strict=True))
    twice = next(place for place in places if places.count(place) > 1)
    raise InputError(f"the list has {twice} twice; keep one, or name the files in a dict")


def _stem(path: Path) -> str:
    kind = extension(path)
    return path.name[: path.name.lower().rindex(f".{kind}")] if kind else path.stem
