import os
import subprocess
import sys

CALLEE = "from mailmargin.support.jit import compiled\n@compiled\ndef inner(): return {}\n"
CALLER = """from mailmargin.support.jit import compiled
from mailmargin.callee import inner
@compiled
def outer(): return inner()
"""
SCRIPT = """import sys, mailmargin
mailmargin.__path__.append(".")
from mailmargin.caller import outer
print(outer(), len(outer.stats.cache_hits), "scipy.linalg" in sys.modules)
"""


def test_the_cache_loads_quickly_and_notices_a_change_in_a_called_file(tmp_path):
    def run():
        words = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()

    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "caller.py").write_text(CALLER)
    os.utime(tmp_path / "callee.py", (1e9, 1e9))
    assert run()[:2] == ["1", "0"]
    assert run() == ["1", "1", "False"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run()[:2] == ["2", "0"]
