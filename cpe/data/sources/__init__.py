"""Sources of measurements whose true means are known: simulated, or resampled from a log."""

from cpe.data.sources.base import Source, Stream
from cpe.data.sources.replay import Replay
from cpe.data.sources.simulator import Simulator

__all__ = ["Replay", "Simulator", "Source", "Stream"]
