"""How a fixed budget is cut into rounds."""

from cpe.learners.planning.pacing import round_price
from cpe.learners.planning.tuning import EVEN_SHARE

__all__ = ["EVEN_SHARE", "round_price"]
