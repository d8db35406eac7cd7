"""cpe in other tools. Each module needs the extra of its name, and is imported on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["inspect_ai", "sklearn"])
