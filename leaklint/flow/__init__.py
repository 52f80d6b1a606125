"""The abstract interpreter: which rows is each value made of, and what was learned from which rows on the way?"""

from leaklint.flow.interpreter import interpret
from leaklint.flow.trace import Trace

__all__ = ["Trace", "interpret"]
