"""Estimates of time and memory, by which work is cut up and a kernel is chosen for it.

They decide speed alone, never a result beyond its rounding, and depend on the job but not on the
machine or its threads. Times are nanoseconds on one core of the machine in docs/benchmarks.md. They
are rough, and come from timing the kernels' forward passes there.
"""

from trellium.inference.graph import Graph

GROUP = 16  # chunks that fill the widest lanes

# Python's own time to hand a task to a thread, and to guess and check the messages between chunks.
TASK = 40_000
JOINING = 150_000
# Per state and position, to work out a density and its exponential.
DENSITY = 1.5
# Per cell of a task's own table of counts, to clear it and add it to the others.
COUNT_CELL = 3.0

# States times positions. A task of about this size keeps its tables in the cache.
TASK_CELLS = 1 << 19
# The same, for the longest chunk in each lane: a group's trellis is then at most 128 MB.
CHUNK_CELLS = 1 << 20
LONGEST_IN_A_GROUP = 1 << 14
# Beyond so many, a group's trellis has left the cache, and its steps take so many times as long.
CACHED_CELLS = 1 << 15
UNCACHED = 3
# The parts of a long sequence are about this long, so that their trellis stays in the cache;
# or up to the second length, where the run-ups between them would otherwise take much of the time.
PART_LENGTH = 2_000
LONG_PART = 4_096
# States times parts, for the messages of the long sequences that are under way together.
MESSAGE_CELLS = 1 << 22

# Up to this `size`, a job runs on the plain kernels, which Python can finish long before Numba
# would have loaded, and which are about as quick as the lanes once it has.
SMALL_JOB = 36_000
# Training that may go over the data more often than this has mostly converged by then.
USUAL_PASSES = 30


def repeats(passes: int) -> int:
    """How often a job is likely to be done, if it may be done so many times."""
    return min(passes, USUAL_PASSES)


def in_lanes(graph: Graph) -> float:
    """For one position, where all the lanes are full."""
    return 0.7 + 0.12 * graph.states + 0.011 * graph.arc_count


def alone(graph: Graph) -> float:
    """For one position of a lone sequence, which has to wait for each step before the next."""
    return 4.5 + 0.4 * graph.states + 0.075 * graph.arc_count


def plain(graph: Graph) -> float:
    """For one position on the plain kernels."""
    return 5 + 4 * graph.states + 0.8 * graph.arc_count


def turns(graph: Graph) -> int:
    """For one position on the plain kernels as Python, in the steps that `Kernel.sized` takes."""
    return 5 + 4 * graph.states + graph.arc_count


def size(graph: Graph) -> int:
    """Of one position, for telling a small job."""
    return 100 + 14 * graph.states + graph.arc_count
