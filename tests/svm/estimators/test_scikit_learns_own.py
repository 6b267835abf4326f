"""The tests that scikit-learn installs for `sklearn.svm`, run on our classes. docs/svm.md explains each difference."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

DIFFERENCES = {
    "test_bad_input": "A model that was fitted on an array also scores sparse rows",
    "test_crammer_singer_binary": "Crammer and Singer's method is refused",
    "test_linearsvc_crammer_singer": "Crammer and Singer's method is refused",
    "test_dense_liblinear_intercept_handling": "The intercept is not penalised",
    "test_sparse_liblinear_intercept_handling": "The intercept is not penalised",
    "test_linearsvc_parameters": "The hinge loss is accepted with dual=False",
    "test_probability_raises_futurewarning": "`probability` is not deprecated here",
    "test_svc_nonfinite_params": "Values that overflow are refused before the fit, in other words",
    "test_svr_errors": "A kernel function that returns the wrong shape is refused by fit, not later by predict",
    "test_svc_ovr_tie_breaking": "Its ties come from errors in LIBSVM's intercepts, which are exact here",
    "test_svc_raises_error_internal_representation": "It writes to a private attribute",
    "test_tweak_params": "It writes to a private attribute",
}


def test_nine_in_ten_pass_and_each_failure_has_its_reason(tmp_path):
    modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
    options = ["-p", "tests.svm.estimators.in_place_of_sklearn", "--tb=line", "--junitxml=results.xml", "--pyargs"]
    settings = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    subprocess.run([sys.executable, "-m", "pytest", *options, *modules], cwd=tmp_path, env=settings, check=False)

    cases = list(ElementTree.parse(tmp_path / "results.xml").iter("testcase"))
    not_passed = [case.get("name") for case in cases if len(case)]
    assert {name.split("[")[0] for name in not_passed} == set(DIFFERENCES)
    assert len(cases) > 250
    assert len(not_passed) <= 0.1 * len(cases)
