import pytest

from splkit import SVC, ESPLClassifier, LapRLSClassifier, MKDPDClassifier, SPLClassifier

SUPERVISED = [SVC, SPLClassifier, ESPLClassifier]
ALL = [*SUPERVISED, LapRLSClassifier, MKDPDClassifier]

each_estimator = pytest.mark.parametrize("kind", ALL)
each_supervised = pytest.mark.parametrize("kind", SUPERVISED)
