from pathlib import Path

PROGRAM = """
import sys
from nmtkit.runtime.jit import loop

@loop
def twice(x):
    return 2 * x

print(twice(21), twice.stats.cache_hits.total(), "numba.np.linalg" in sys.modules)
"""


def test_a_second_process_loads_a_loop_without_starting_the_compiler(shell):
    Path("program.py").write_text(PROGRAM)
    done = shell("export NUMBA_CACHE_DIR=cache; python program.py && python program.py")
    assert done.stdout == b"42 0 True\n42 1 False\n", done.stderr
