import subprocess
import sys
from pathlib import Path

import pytest

from tests.spam.reading import hard_messages


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_no_shape_exhausts_the_stack_memory_or_time():
    """In a process of its own, since the failures are signals."""
    run = subprocess.run([sys.executable, Path(hard_messages.__file__)], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-100:] + run.stderr
    assert run.stdout.endswith("random 59\n")
