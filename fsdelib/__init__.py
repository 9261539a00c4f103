"""Simulate and estimate SDEs driven by fractional noise, dY = b(Y) dt + σ dB^H."""

import lazy_loader

# The public names are listed in __init__.pyi, which type checkers read too. Each is imported at
# first use, so that `fsdelib --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
