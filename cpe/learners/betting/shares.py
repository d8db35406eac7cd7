"""How delta is shared between the tests of a run. The proofs rest on these; tuning is elsewhere.

`RADII_SHARE` is a part of all delta. Every other number is a part of what is left when its test
begins, so the levels of all tests sum to less than delta.
"""

RADII_SHARE = 0.03
"""For the arms' confidence intervals, which bound the gap of a run that is cut short."""

ONLY_LEDGER, FIRST_LEDGER, LATER_LEDGER = 0.95, 0.75, 0.5
"""For a ledger: with no tolerance, with one, and after another ledger or learner."""

CASE_INTERVALS, BUDGET_INTERVALS = 0.01, 0.5
"""For the intervals on cases: beside a certificate, and at a fixed budget. The second depends on
the order of the cases but not on the rounds, so a successor with that order needs no new share."""

DUELS = 0.4

ONLY_RACES, RACES = 0.99, 0.5
"""For the races: if no other test will follow, and if one may."""

METRIC_INTERVALS, TRIALS = 0.05, 0.6
"""Within the share of a question's learner: for the metrics' intervals, and on single arms for the
trials. The scores split the rest evenly."""

PAIRS, UPPER_BOUNDS = 0.4, 0.7
"""Within a score's share: for pairs of arms on cases, and of the rest for upper bounds."""

BOX, ALONE, STOPPED = 0.01, 0.07, 0.9
"""Of the answer's interval, which has a delta of its own: for the arms' radii, and for bets on each
arm alone. The products get the rest, of which the last part is for looks between rounds."""

FIRST_ORDER = 0.95
"""Of that delta, for the first order of the cases. The r-th later one has 1/r(r+1) of the rest."""
