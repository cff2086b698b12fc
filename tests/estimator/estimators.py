import pytest

from splkit import SVC, ESPLClassifier, SPLClassifier

SUPERVISED = [SVC, SPLClassifier, ESPLClassifier]
ALL = [*SUPERVISED]

each_estimator = pytest.mark.parametrize("kind", ALL)
each_supervised = pytest.mark.parametrize("kind", SUPERVISED)
