"""Bounds on what is read, all far above real programs. Past one, the answer is a quick LK001."""

FILE_BYTES = 512 * 2**20  # a notebook with its outputs
CODE_CHARACTERS = 2 * 2**20  # a script, or the code cells of a notebook together
BRACKET_DEPTH = 200  # CPython's own
CHAIN_LENGTH = 5_000
LITERAL_ITEMS = 10_000  # a longer list or dict is data, and stands as one unknown value
REPARSED_CHARACTERS = 64 * 2**20  # the parser starts again after each statement that it rejects
REPORTED_STATEMENTS = 20  # further statements that do not parse are counted, not listed

STACK_BYTES = 256 * 2**20
RECURSION_DEPTH = 60_000

IMPORTED_CHARACTERS = 4 * 2**20  # all the project code that one program brings in
KEPT_CHARACTERS = 2**20  # parsed code that is kept for the next program that imports it
PARENT_FOLDERS = 4  # searched for imports when nothing marks the project's root
