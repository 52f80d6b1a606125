"""Rewrites leaking code where the program is sure to keep its meaning."""

from leaklint.fix.importers import Importers
from leaklint.fix.repair import REWRITES, Fix, Fixer

__all__ = ["REWRITES", "Fix", "Fixer", "Importers"]
