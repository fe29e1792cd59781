"""Infrastructure for every stage: paths, atomic files, progress bars, and the checks around a stage's work."""

import time

# A source file that was saved after this time may differ from the code that the process runs.
IMPORTED_AT_NS = time.time_ns()
