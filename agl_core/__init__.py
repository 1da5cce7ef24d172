"""Attention-guided learning: networks that tune their gains, get a reward, and learn from the gains."""

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, so `agl --help` does not load torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
