"""How a file recognises what it cannot hold: a space, a label, cases or candidates."""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from cpe.core import codec
from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.spaces.oracle import Oracle
from cpe.studies.feedback.cases.items import UnknownList
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.settings.declaring import differs

_PROBES = 4
_LONGEST_LABEL = 1000
"""Cases that are no text, and take more characters than this, are stored by their positions."""


def label_text(label: Any) -> str:
    """Return a label as JSON text. One of an unknown type can be recognised, but not rebuilt."""
    if type(label) is int:
        return str(label)
    with suppress(TypeError):
        return codec.dumps(label)
    return codec.dumps({"repr": re.sub(r" at 0x[0-9a-fA-F]+", "", repr(label))})


def probes(oracle: Oracle, cheap: bool) -> tuple[Any, ...]:
    """Return the best totals for a few fixed weights, which tell most spaces apart.

    If they must be `cheap`, the weights are negative, and each total is a pair of bounds.
    """
    squares = np.arange(1, len(oracle.shown) + 1, dtype=float) ** 2
    totals: list[Any] = []
    for probe in range(_PROBES):
        shift = -1 - probe / 2 if cheap else (probe - 1) / 2
        weights: Floats = np.sin(squares % 10007 * (probe + 1)) + shift
        best = (oracle.good_leader if cheap else oracle.argmax)(weights[oracle.shown])
        total = float(weights[oracle.whole(best)].sum())
        more = oracle.lead_bound(weights[oracle.shown], best) if cheap else None
        totals.append(total if more is None else (total, total + more))
    return tuple(totals)


def same_probes(ours: Any, theirs: Any) -> bool:
    """Whether two results of `probes` can be those of one space."""
    one, two = (np.array(totals, float).reshape(_PROBES, -1) for totals in (ours, theirs))
    slack = 1e-6 + 1e-9 * np.abs(one[:, 0])
    return bool(((one[:, 0] <= two[:, -1] + slack) & (two[:, 0] <= one[:, -1] + slack)).all())


def described_lists(lists: Lists) -> dict[str, Any]:
    """Return each list's labels, or else its length and a digest, and each arm's list."""
    shared = len(lists.items) == 1
    return {
        "sample": lists.sample,
        "repeatable": lists.repeatable,
        "epochs": lists.epochs,
        "originals": tuple(None if at is None else tuple(at.tolist()) for at in lists.originals),
        "of_arm": None if shared else tuple(lists.of_arm.tolist()),
        "lists": tuple(map(_described_list, lists.items)),
    }


def stored_lists(described: dict[str, Any], arms: int) -> Lists:
    """Return the lists of `described_lists`, as far as a file has them."""
    items = tuple(
        UnknownList(**each, originals=originals) if isinstance(each, dict) else each
        for each, originals in zip(described["lists"], described["originals"], strict=True)
    )
    of_arm = np.array(described["of_arm"] or [0] * arms, np.int64)
    return Lists(items, of_arm, described["sample"], described["repeatable"], described["epochs"])


def lists_agree(_: str, stored: Any, given: Any) -> None:
    """Raise if two results of `described_lists` differ. `repeatable` may be left out."""
    if given and stored and given["repeatable"] not in (None, stored["repeatable"]):
        raise differs("repeatable", stored["repeatable"], given["repeatable"])
    ours, theirs = (
        each and [each[key] for key in ("sample", "of_arm", "lists")] for each in (stored, given)
    )
    if ours != theirs:
        raise InputError(
            "the stored study has other cases: a list was changed, reordered, added or left "
            "out. Give the same ones, or start a new study and import this one's values"
        )


def digest(candidate: Any) -> str | None:
    """Return a digest of plain data. The data stay out of a file, since they may hold a secret."""
    try:
        text = json.dumps(json.loads(codec.dumps(candidate)), sort_keys=True)
    except (TypeError, RecursionError):
        return None
    return hashlib.sha256(text.encode()).hexdigest()


def _described_list(items: Any) -> Any:
    if isinstance(items, UnknownList):
        return {"size": len(items), "digest": items.digest}
    if isinstance(items, range):
        return items
    with suppress(TypeError):
        labels = tuple(items.tolist() if isinstance(items, np.ndarray) else items)
        hash(labels)
        short = len(codec.dumps(labels)) <= _LONGEST_LABEL * len(labels)
        if short or set(map(type, labels)) == {str}:
            return labels
    summary = hashlib.sha256()
    for item in items:
        has_no_text = hasattr(item, "__dict__") and repr(item) == object.__repr__(item)
        summary.update(label_text(vars(item) if has_no_text else item).encode())
    return {"size": len(items), "digest": summary.hexdigest()}
