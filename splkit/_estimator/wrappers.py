"""Notice a scikit-learn meta-estimator that has taken the mark of no label for a class."""

import traceback
from typing import Any

import numpy as np

from splkit._estimator.messages import brief


def refuse_marker_as_class(marker: Any) -> None:
    """Refuse to be fitted by a meta-estimator that has ``marker`` among its classes.

    Most recode the labels before passing them on, so ``y`` shows no trace of the mistake. Only
    the call stack does, and only if the fit runs in the meta-estimator's own thread.
    """
    for frame, _ in traceback.walk_stack(None):
        if not frame.f_globals.get("__name__", "").startswith("sklearn."):
            continue
        wrapper = frame.f_locals.get("self")
        # Pipelines and searches have no classes of their own: theirs is a property.
        classes = getattr(wrapper, "__dict__", {}).get("classes_")
        if isinstance(classes, np.ndarray) and {marker, str(marker)} & set(classes.tolist()):
            raise ValueError(
                f"{type(wrapper).__name__} takes {brief(marker)} for a class, but here it marks a "
                "row with no label. Use the learner alone, in a Pipeline or in a search. "
                f"If {brief(marker)} is a class, pass unlabeled=None."
            )
