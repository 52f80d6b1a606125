import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working folder first, where a checked `random.py` would be run in place of Python's own.
    if sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]
    from leaklint.cli import main

    main(prog_name="leaklint")
