"""Bounds on the interpreter's effort. `docs/limits.md` states them."""

# Statements interpreted for one file, its imports included. Past this the file is LK001.
STATEMENTS = 2_000_000
# Calls within calls. A deeper call is treated like one into an unknown library.
CALL_DEPTH = 1_000
# How often one call site is followed for each top-level statement, which keeps calls that double at each level linear.
CALLS_PER_SITE = 48
# Calls followed from inside other calls into imported files, which may be a whole library.
CALLS_WITHIN_IMPORTS = 1_500
# Turns of a loop over known items that are interpreted one by one; nested loops share the number.
UNROLLED_TURNS = 48
# Objects that one variable may stand for after branches.
ALTERNATIVES = 12
# Files and parts that one table is known to be stacked from.
PARTS = 32
# Known items kept in a list, and characters in a computed string.
ITEMS = 2_000
# Names that one formatted string may stand for, as f"lag{n}" does in a loop.
NAMES = 64
# How far lists within lists are searched for data.
NESTING = 5


class BudgetSpentError(Exception):
    pass
