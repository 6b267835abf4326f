import subprocess
import sys

import pytest

CALLEE = "from mailmargin.support.jit import compiled\n@compiled\ndef inner(): return {}\n"
CALLER = """from mailmargin.support.jit import compiled
from shop import (
    callee,
)
from shop.constants import OFFSET
@compiled
def outer(): return callee.inner() + OFFSET
"""
SCRIPT = """import sys
from shop.caller import outer
{}
print(outer(), len(outer.stats.cache_hits), "scipy.linalg" in sys.modules)
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package whose `outer` gives 11, and is in the cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    folder = tmp_path / "shop"
    folder.mkdir()
    for name, code in {
        "__init__": "",
        "callee": CALLEE.format(1),
        "caller": CALLER,
        "constants": "OFFSET = 10",
    }.items():
        (folder / f"{name}.py").write_text(code)
    assert run(folder)[:2] == ["11", "0"]
    return folder


def run(package, first=""):
    words = [sys.executable, "-B", "-c", SCRIPT.format(first)]
    return subprocess.run(words, cwd=package.parent, capture_output=True, text=True, check=True).stdout.split()


def test_the_cache_loads_quickly_and_notices_a_changed_function_or_constant(package):
    assert run(package) == ["11", "1", "False"]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert run(package)[0] == "12"
    (package / "constants.py").write_text("OFFSET = 20")
    assert run(package)[0] == "22"


@pytest.mark.parametrize("damage", [lambda code: b"", lambda code: code[:1000] + bytes(2000) + code[3000:]])
def test_a_damaged_file_is_compiled_again(package, damage):
    for file in (package.parent / "cache").rglob("*.nbc"):
        file.write_bytes(damage(file.read_bytes()))
    assert run(package)[:2] == ["11", "0"]
    assert run(package)[:2] == ["11", "1"]


def test_a_failed_write_during_an_upgrade_leaves_no_old_code(package):
    (package / "callee.py").write_text(CALLEE.format(2))
    assert run(package, FULL_DISK)[0] == "12"
    assert run(package)[:2] == ["12", "0"]


def test_a_process_from_before_an_upgrade_cannot_pass_off_its_code_as_new(package):
    for file in (package.parent / "cache").rglob("*.nbc"):
        file.unlink()
    assert run(package, "open('shop/constants.py', 'w').write('OFFSET = 20')")[0] == "11"
    assert run(package)[0] == "21"
