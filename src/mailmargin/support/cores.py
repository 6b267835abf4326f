"""How many cores this process may use."""

import os


def usable_cores(n_jobs: int | None = None) -> int:
    """Every core that the process is allowed, or scikit-learn's reading of `n_jobs`: -1 is all, -2 all but one."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is None:
        return allowed
    return max(1, n_jobs if n_jobs > 0 else allowed + 1 + n_jobs)
