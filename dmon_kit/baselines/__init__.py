"""What DMON is compared with: other encoders, and the floors that any model must beat."""

import importlib
import pkgutil


def import_all() -> None:
    """Import each file here, and so list the systems in it. A new one needs no other mention."""
    for name in ["llm.system", *(file.name for file in pkgutil.iter_modules(__path__) if not file.ispkg)]:
        importlib.import_module(f"{__name__}.{name}")
