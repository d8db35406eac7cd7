"""The LP format of CPLEX, which PuLP, Pyomo and Gurobi write. OR-Tools reads another one."""

from __future__ import annotations

import math
import re
from collections import defaultdict, deque
from itertools import zip_longest

import cpe
from cpe_spaces.mip.model import Constraint, LinearModel, Variable, bounds, nonlinear

_SECTION = re.compile(
    r"""^(?:(?P<objective>m(?:in|ax)(?:imi[sz]e|imum)?)
    |(?P<other>general\ constraints|semi-continuous|semis?|sos|pwlobj)
    |(?P<constraints>subject\ to|such\ that|s\.?t\.?|lazy\ constraints(?:\ \d)?|user\ cuts)
    |(?P<bounds>bounds?)|(?P<integer>gen(?:erals?)?|integers?)|(?P<binary>bin(?:ary|aries)?)
    |(?P<end>end))(?!\S)(?!\ *:)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_TOKEN = re.compile(
    r"""(?P<other>->|[\[*^])|(?P<sign>[+-])|(?P<relation>[<>]=?|=[<>]?)
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?(?!\S))
    |(?P<name>(?:\[[^\s\[\]]*\]|[^\s+\-<>=:*^])++)(?P<label>\ *:)?|(?P<stray>\S)""",
    re.IGNORECASE | re.VERBOSE,
)


def parse_lp(text: str, path: str) -> LinearModel:
    """Return the model in the text of an LP file."""
    return _LpParser(re.sub(r"\\.*", "", text), path).model()


class _LpParser:
    """Reads the sections in order, each as a queue of tokens."""

    def __init__(self, text: str, path: str) -> None:
        self._text, self._path = text, path
        self._tokens: deque[re.Match[str]] = deque()
        self._position = 0
        self._columns: dict[str, int] = {}
        self._ranges: dict[int, tuple[float, float]] = defaultdict(lambda: (0.0, math.inf))
        self._integers: dict[int, str] = {}
        self._objective: dict[int, float] = {}
        self._constraints: list[Constraint] = []

    def model(self) -> LinearModel:
        heads = list(_SECTION.finditer(self._text))
        if not heads or heads[0].lastgroup != "objective" or heads[-1].lastgroup != "end":
            raise cpe.InputError(
                f"{self._path} is cut short or not an LP file: one starts with a line Minimize "
                "or Maximize, and ends with a line End"
            )
        for head, following in zip_longest(heads, heads[1:]):
            if head[0] in self._columns:
                raise cpe.InputError(
                    f"{self._path} has a variable named {head[0]!r}, which reads as the title of "
                    "a section; rename it, or write an MPS file"
                )
            self._section(head, following.start() if following else head.end())
        variables = []
        for name, at in self._columns.items():
            low, high = self._ranges[at]
            if self._integers.get(at) == "binary":
                low, high = max(low, 0.0), min(high, 1.0)
            coefficient = self._objective.get(at, 0.0)
            variables.append(Variable(name, *bounds(low, high), at in self._integers, coefficient))
        return LinearModel(variables, self._constraints, heads[0][0].lower().startswith("min"))

    def _section(self, head: re.Match[str], end: int) -> None:
        kind = str(head.lastgroup)
        if kind == "bounds":
            for line in re.compile(r"\S.*").finditer(self._text, head.end(), end):
                self._load(*line.span())
                self._bound()
                self._expect_end()
            return
        self._load(head.end(), end)
        if kind == "other" and self._tokens:
            raise nonlinear(f"a section {head[0]} in {self._path}")
        if kind == "objective":
            self._take("label")
            self._objective = self._sum()[0]
        while kind == "constraints" and self._tokens:
            self._take("label")
            terms, low, high = self._relation(-math.inf, math.inf)
            self._constraints.append(Constraint(*bounds(low, high), [*terms], [*terms.values()]))
        while kind in ("integer", "binary") and self._tokens:
            self._integers[self._column(self._expect("name"))] = kind
        self._expect_end()

    def _bound(self) -> None:
        if len(self._tokens) == 2 and self._tokens[1][0].lower() == "free":
            self._ranges[self._column(self._expect("name"))] = -math.inf, math.inf
            self._take("name")
            return
        terms, low, high = self._relation(math.nan, math.nan)
        if list(terms.values()) != [1]:
            raise self._error("a bound on one variable")
        (at,) = terms
        before = self._ranges[at]
        self._ranges[at] = (
            before[0] if math.isnan(low) else low,
            before[1] if math.isnan(high) else high,
        )

    def _relation(self, low: float, high: float) -> tuple[dict[int, float], float, float]:
        """Read `sum <= 3`, `1 <= sum` or `1 <= sum <= 3`. A side that is not given stays."""
        terms, constant = self._sum()
        sides = []
        if not terms:
            relation = self._expect("relation").translate(str.maketrans("<>", "><"))
            sides.append((relation, constant))
            terms, constant = self._sum()
        if not sides or self._next("relation"):
            relation = self._expect("relation")
            sides.append((relation, self._signs() * float(self._expect("number"))))
        for relation, number in sides:
            low = low if "<" in relation else number - constant
            high = high if ">" in relation else number - constant
        return terms, low, high

    def _sum(self) -> tuple[dict[int, float], float]:
        """Read terms with signs between them. Return the variables' factors, and the constant."""
        terms: dict[int, float] = defaultdict(float)
        constant = 0.0
        while True:
            signed = self._next("sign")
            sign, number, name = self._signs(), self._take("number"), self._take("name")
            if name:
                terms[self._column(name)] += sign * float(number or 1)
            elif number:
                constant += sign * float(number)
            elif signed:
                raise self._error("a term")
            if not self._next("sign"):
                return terms, constant

    def _signs(self) -> int:
        result = 1
        while sign := self._take("sign"):
            result = -result if sign == "-" else result
        return result

    def _column(self, name: str) -> int:
        return self._columns.setdefault(name, len(self._columns))

    def _load(self, start: int, end: int) -> None:
        self._tokens = deque(_TOKEN.finditer(self._text, start, end))
        for token in self._tokens:
            if token.lastgroup == "other":
                part = "an indicator constraint" if token[0] == "->" else "a product of variables"
                raise nonlinear(f"{part} in {self._place(token.start())}")

    def _next(self, kind: str) -> bool:
        return bool(self._tokens) and self._tokens[0].lastgroup == kind

    def _take(self, kind: str) -> str:
        """Return the next token if it is of this kind, and otherwise an empty text."""
        if not self._next(kind):
            return ""
        self._position = self._tokens[0].start()
        return self._tokens.popleft()[0]

    def _expect(self, kind: str) -> str:
        if not self._next(kind):
            raise self._error({"relation": "<=, >= or ="}.get(kind, f"a {kind}"))
        return self._take(kind)

    def _expect_end(self) -> None:
        if self._tokens:
            raise self._error("a new section or line")

    def _error(self, expected: str) -> cpe.InputError:
        found = f", not {self._tokens[0][0]!r:.60}" if self._tokens else ""
        place = self._place(self._tokens[0].start() if self._tokens else self._position)
        return cpe.InputError(f"{place}: expected {expected}{found}")

    def _place(self, position: int) -> str:
        line = self._text.count("\n", 0, position) + 1
        return f"{self._path}, line {line}"
