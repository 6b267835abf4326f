"""A pytest plugin that puts our estimators in `sklearn.svm`, before scikit-learn's own tests import them."""

import sklearn.svm

import mailmargin.svm

for name in ("SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM"):
    setattr(sklearn.svm, name, getattr(mailmargin.svm, name))
