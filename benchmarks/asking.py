"""Runs the questions' learner on arrays, without a study, so that many runs are quick."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import cpe
from cpe.core.objective import Objective
from cpe.learners import CaseLists, CaseValues, Problem
from cpe.learners.questions import Conclusions, Inquirer
from cpe.learners.questions.joint import joined
from cpe.questions import Best, Inquiry

Source = Callable[[np.ndarray, np.ndarray], dict[str, cpe.Stats]]
"""From each arm's pulls so far and a round's counts, the round's values by metric."""


def one_of(size: int) -> cpe.DecisionSpace:
    return cpe.make_space("top_k", arms=range(size), k=1)


def problem(
    space: cpe.DecisionSpace,
    noise: Mapping[str, Any],
    question: Any = None,
    *,
    objective: Any = None,
    limits: Mapping[str, cpe.Limit] | None = None,
    minimize: bool = False,
    weights: Any = None,
    offsets: Any = None,
    cases: CaseLists | int | None = None,
    **settings: Any,
) -> Problem:
    """Return a problem over all the space's arms. A number of `cases` is one shared list."""
    oracle, question = cpe.Oracle(space), question or Best()
    if isinstance(cases, int):
        cases = CaseLists(
            np.zeros(oracle.size, int), np.full(1, 1.0 * cases), np.zeros(1, int), False
        )
    inquiry = Inquiry(
        question,
        {metric: model and model.bind(oracle.arms) for metric, model in noise.items()},
        next(iter(noise)) if objective is None else objective,
        Objective.of(oracle.arms, weights, offsets, minimize),
        limits or {},
    )
    usual = {"delta": 0.05, "tolerance": 0.0, "budget": None, "costs": np.ones(oracle.size)}
    return Problem(
        oracle=oracle,
        goal="budget" if "budget" in settings else "confidence",
        noise=None,
        feedback="cases" if cases else "arm",
        cases=cases,
        inquiry=inquiry,
        **(usual | settings),
    )


def from_tables(tables: Mapping[str, np.ndarray], seed: int) -> Source:
    """Answer from tables with a row for each arm, in one random order of their columns."""
    order = np.random.default_rng(seed).permutation(next(iter(tables.values())).shape[1])

    def answer(done: np.ndarray, counts: np.ndarray) -> dict[str, cpe.Stats]:
        arms = np.repeat(np.arange(len(counts)), counts)
        cases = order[np.arange(len(arms)) + (done + counts - counts.cumsum())[arms]]
        return {
            name: CaseValues.grouped(counts, table[arms, cases]) for name, table in tables.items()
        }

    return answer


def from_normals(
    means: Mapping[str, np.ndarray], sigmas: Mapping[str, Any], seed: int, correlation: float = 0.0
) -> Source:
    """Answer with normal noise, which the second metric shares in part with the first."""
    rng = np.random.default_rng(seed)

    def answer(done: np.ndarray, counts: np.ndarray) -> dict[str, cpe.Stats]:
        noise, batches = rng.normal(size=(len(means), len(counts))), {}
        noise[1:] = correlation * noise[0] + np.sqrt(1 - correlation**2) * noise[1:]
        for (name, mean), errors in zip(means.items(), noise, strict=True):
            squares = sigmas[name] ** 2 * 2 * rng.gamma(np.maximum(counts - 1, 0) / 2)
            sums = counts * mean + np.sqrt(counts) * sigmas[name] * errors
            batches[name] = cpe.Stats(counts, sums, squares)
        return batches

    return answer


def tell(learner: Inquirer, batches: Mapping[str, cpe.Stats]) -> None:
    learner.tell(joined([batches[metric] for metric in learner.models]))


def run(
    problem: Problem, source: Source, most_pulls: float = np.inf, learner: Any = None
) -> Inquirer:
    """Return the learner when it has finished, or has had `most_pulls`."""
    learner = learner or Inquirer()
    learner.start(problem)
    while (counts := learner.ask()) is not None and learner.stats.pulls < most_pulls:
        tell(learner, source(learner.stats.counts, counts))
    return learner


def found(learner: Inquirer) -> Conclusions:
    return learner.conclusions(joined([model.stats for model in learner.models.values()]))


def is_right(learner: Inquirer, means: Mapping[str, np.ndarray]) -> bool:
    answer, problem = learner.proven or found(learner).answer, learner.problem
    return learner.inquiry.is_right(problem.oracle, answer, means, problem.tolerance)
