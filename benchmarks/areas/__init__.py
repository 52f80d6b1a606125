"""One module for each part of leaklint. Its `measure(bench)` yields rows, and the runner finds it by itself."""
