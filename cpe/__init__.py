"""Find the best matching, spanning tree, path or other feasible set from noisy measurements."""

# OR-Tools needs this module, which cannot be loaded once the main thread has ended.
import concurrent.futures.thread  # noqa: F401

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
