"""Runs the `sh` and `python` blocks of each page in order, as a reader would, and follows every link."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    shell, python = ("".join(code for found, code in blocks(page) if found == kind) for kind in ("sh", "python"))
    for words in (["bash", "-eo", "pipefail", "-c", shell], [sys.executable, "-c", python]):
        run = subprocess.run(
            words, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )
        assert run.returncode == 0, run.stdout[-1000:] + run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def public_names():
    rows = re.findall(r"^\| `(mailmargin[\w.]*)` \|(.*?)\|", (ROOT / "docs/python-api.md").read_text(), re.MULTILINE)
    return {module: set(re.findall(r"`(\w+)`", names)) - {"ValueError"} for module, names in rows}


def test_the_public_names_exist_and_include_all_that_the_main_packages_export():
    public = public_names()
    for module, names in public.items():
        assert all(hasattr(importlib.import_module(module), name) for name in names), module
    for package in ("spam", "campaign", "svm", "learners"):
        assert set(importlib.import_module(f"mailmargin.{package}").__all__) == public[f"mailmargin.{package}"]


def test_the_pages_import_only_public_names():
    public = public_names()
    for page in PAGES:
        for module, names in re.findall(r"from (mailmargin[\w.]*) import (.*)", page.read_text(encoding="utf-8")):
            assert set(names.partition("#")[0].replace(",", " ").split()) <= public.get(module, set()), page.name
