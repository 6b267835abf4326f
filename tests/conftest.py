"""Rules for every test: what may skip, fixed seeds, and no contact with the user's own filter."""

import os

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from benchmarks.data import ROOT, MissingData, Unavailable
from benchmarks.harness import forget_user_settings
from mailmargin.cli.main import main

forget_user_settings()
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or ONNX Runtime reports to its maker whenever a test imports it.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Missing data or programs skip a test. In CI only the lack of a GPU may, or of the whole data folder."""
    report = yield
    lacks_all_data = call.excinfo and call.excinfo.errisinstance(MissingData) and not ROOT.exists()
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, f"Skipped: {call.excinfo.value}")
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and os.environ.get("CI") and not (item.get_closest_marker("gpu") or lacks_all_data):
        report.outcome = "failed"
        report.longrepr = f"Only GPU tests may skip in CI. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The filter's home folder for this test. It does not exist yet."""
    monkeypatch.setenv("MAILMARGIN_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def cli():
    """Runs a command in process. An exception that would show a user a traceback fails the test."""

    def run(*words, stdin=None, status=0):
        result = CliRunner().invoke(main, [str(word) for word in words], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
