"""Train text generators with a dial between quality and diversity, and measure that balance exactly."""

import lazy_loader

# The names are in `__init__.pyi`. Each loads on first use, so someone who only scores never waits for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
