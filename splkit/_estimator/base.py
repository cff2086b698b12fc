"""The base of every classifier: scikit-learn's protocol, without importing scikit-learn."""

import contextlib
import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, TypeVar, cast

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.calls import public_call
from splkit._estimator.display import estimator_html
from splkit._estimator.inputs import as_features, as_weights, frame_names, require_width, text_names
from splkit._estimator.labels import as_labels, require_comparable
from splkit._estimator.messages import brief, shorten
from splkit._estimator.progress import Progress
from splkit._estimator.sparse import MOST_COLUMNS, Features
from splkit._estimator.stored import IF_SET, Shape, Via, Within, require
from splkit._jit.threads import Team
from splkit._typing import Labels, Mask
from splkit.exceptions import NotFittedError

Self = TypeVar("Self", bound="Classifier")
Method = TypeVar("Method", bound=Callable[..., Any])

_WIDEST_LABEL = 4096  # In bytes. Loading expands each row's code into a label, so this is bounded.
AS_TEXT = Via(list[str], lambda x, _: [*map(str, x)], lambda x, _: np.array(x, dtype=object))


def _as_classes(classes: Any, _: Any) -> Labels:
    """Check the classes that a file holds."""
    is_vector = isinstance(classes, np.ndarray) and classes.ndim == 1 and len(classes) >= 2
    require(is_vector, "classes", "be an array of at least two labels")
    require((classes[:-1] < classes[1:]).all(), "classes", "be distinct and sorted")
    rule = f"have at most {_WIDEST_LABEL} bytes each, or else be an array of objects"
    require(classes.itemsize <= _WIDEST_LABEL, "classes", rule)
    return classes


def only_if(available: Callable[[Any], Any], otherwise: str) -> Callable[[Method], Method]:
    """Hide a method that the parameters rule out, because scikit-learn checks with ``hasattr``."""

    def decorate(method: Method) -> Method:
        def bind(estimator: Any) -> Any:
            if not available(estimator):
                raise AttributeError(f"{method.__name__} is not available when {otherwise}.")
            return method.__get__(estimator)

        return cast(Method, property(bind, doc=method.__doc__))

    return decorate


class Classifier:
    """Parameters, fitted state and scoring. A subclass's ``__init__`` only stores its arguments."""

    verbose: bool
    n_jobs: int | None
    classes_: Annotated[Labels, Via(Any, read=_as_classes), Shape("n_classes")]
    n_features_in_: Annotated[int, Within(1, MOST_COLUMNS), Shape("n_features")]
    feature_names_in_: Annotated[Labels, AS_TEXT, Shape("n_features"), IF_SET]

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of ``X``."""
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of ``predict(X)`` against ``y``.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_features)
            The rows to predict.
        y : array of shape (n_rows,)
            Their true classes. A learner that accepts unlabelled rows leaves those out.
        sample_weight : array of shape (n_rows,) or None, default None
            Each row's weight in the mean. None weighs them equally.

        Returns
        -------
        float
            The weighted share of the rows that are predicted right.
        """
        predicted = self.predict(X)
        labels = as_labels(y, len(predicted))
        rows = self._scored_rows(labels)
        require_comparable(labels[rows], predicted)
        is_right = predicted[rows] == labels[rows]
        # The second check refuses weights that are all on the rows that are left out.
        weights = as_weights(as_weights(sample_weight, len(labels))[rows], len(is_right))
        return float(np.average(is_right, weights=weights))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters.

        Parameters
        ----------
        deep : bool, default True
            Whether to include those of nested estimators, named ``outer__inner``.

        Returns
        -------
        dict
            The values, by name.
        """
        params = {name: getattr(self, name) for name in self._defaults()}
        for outer, value in list(params.items()) if deep else ():
            if _has_params(value):
                params |= {f"{outer}__{name}": each for name, each in value.get_params().items()}
        return params

    def set_params(self: Self, **params: Any) -> Self:
        """Set parameters. They are checked at the next fit.

        Parameters
        ----------
        **params
            The new values. ``outer__inner`` names a parameter of a nested estimator.

        Returns
        -------
        self
        """
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, nested = key.partition("__")
            if name not in self._defaults() or (nested and not _has_params(getattr(self, name))):
                raise ValueError(
                    f"Invalid parameter {brief(key)} for {brief(self)}. "
                    f"Valid parameters are: {sorted(self.get_params())}."
                )
            if nested:
                getattr(self, name).set_params(**{nested: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        changed = (f"{name}={getattr(self, name)!r}" for name in self._changed_parameters())
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str | None:
        """Show the estimator in a notebook, unless scikit-learn is set to display plain text."""
        sklearn = sys.modules.get("sklearn")
        if sklearn is not None and sklearn.get_config()["display"] == "text":
            return None
        state = sorted(vars(self).items())
        fitted = {name: value for name, value in state if name[0] != "_" and name[-1] == "_"}
        params = self.get_params(deep=False)
        return estimator_html(type(self).__name__, params, self._changed_parameters(), fitted)

    def _changed_parameters(self) -> list[str]:
        defaults = self._defaults().items()
        return [name for name, default in defaults if repr(getattr(self, name)) != repr(default)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib may deliver arrays read-only, and every kernel would compile again for those.
        params = self._defaults()
        fitted = {name: value for name, value in state.items() if name not in params}
        vars(self).update(state | copy.deepcopy(fitted))

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True),
        )

    def get_metadata_routing(self) -> Any:
        """Return what scikit-learn's meta-estimators should pass on, when routing is enabled."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        routing = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            for name in self._metadata(method):
                getattr(routing, method).add_request(param=name, alias=None)
        return routing

    def set_fit_request(self: Self, **aliases: bool | str | None) -> Self:
        """Say which arguments scikit-learn's metadata routing should pass to ``fit``.

        Parameters
        ----------
        **aliases : bool, str or None
            For each argument, True requests it, False declines it, and a string requests it under
            that name. None makes it an error to pass the argument.

        Returns
        -------
        self
        """
        return self._request("fit", aliases)

    def set_score_request(self: Self, **aliases: bool | str | None) -> Self:
        """Say which arguments scikit-learn's metadata routing should pass to ``score``.

        Parameters
        ----------
        **aliases : bool, str or None
            For each argument, True requests it, False declines it, and a string requests it under
            that name. None makes it an error to pass the argument.

        Returns
        -------
        self
        """
        return self._request("score", aliases)

    def _metadata(self, method: str) -> list[str]:
        """Name the arguments that a method takes after ``X`` and ``y``."""
        return list(inspect.signature(getattr(self, method)).parameters)[2:]

    def _request(self: Self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        routing = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in self._metadata(method):
                raise TypeError(
                    f"{type(self).__name__}.{method} takes no {brief(name)}. "
                    f"It can be routed {self._metadata(method)}."
                )
            getattr(routing, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = routing  # The name that scikit-learn's clone carries over.
        return self

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: each.default for name, each in inspect.signature(cls).parameters.items()}

    def _check_saved(self) -> None:
        self._require_fitted()

    def _check_loaded(self) -> None:
        """Check what the annotations cannot say, and rebuild whatever a file leaves out."""
        parameters.jobs(self.n_jobs)

    def _scored_rows(self, labels: Labels) -> Mask | slice:
        return slice(None)

    def _team(self) -> contextlib.AbstractContextManager[Team]:
        return public_call(self.n_jobs)

    @property
    def _report(self) -> Progress:
        """What to tell of progress, as in ``self._report("step")``."""
        return parameters.reporter(self.verbose)

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[Team]:
        """Forget the last fit for a new one. If that fails or is interrupted, restore it."""
        before = self.__dict__
        try:
            self.__dict__ = {name: value for name, value in before.items() if name[-1] != "_"}
            with self._team() as team:
                yield team
        except BaseException:
            self.__dict__ = before
            raise

    def _remember_columns(self, width: int, names: Sequence[Any] | None) -> None:
        self.n_features_in_ = width
        if (texts := text_names(names)) is not None:
            self.feature_names_in_ = texts

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _new_features(self, X: Any) -> Features:
        """Validate rows to predict against the columns that were fitted."""
        self._require_fitted()
        names = frame_names(X)
        if hasattr(self, "feature_names_in_") and any(isinstance(name, str) for name in names):
            _check_names(self.feature_names_in_.tolist(), list(map(str, names)))
        features = as_features(X)
        require_width(features.shape[1], self.n_features_in_, type(self).__name__)
        return features


def clone(estimator: Any) -> Any:
    """Return an unfitted estimator with the same parameters."""
    if hasattr(estimator, "__sklearn_clone__"):
        return estimator.__sklearn_clone__()
    if not _has_params(estimator):
        return copy.deepcopy(estimator)
    params = estimator.get_params(deep=False)
    return type(estimator)(**{name: clone(value) for name, value in params.items()})


def require_classifier(name: str, estimator: Any) -> None:
    """Refuse what is not an instance with ``fit`` and ``predict``."""
    if isinstance(estimator, type) or not (
        hasattr(estimator, "fit") and hasattr(estimator, "predict")
    ):
        raise TypeError(
            f"{name} must be a classifier instance, with fit and predict; got {brief(estimator)}."
        )


def _has_params(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _check_names(fitted: list[str], given: list[str]) -> None:
    if fitted == given:
        return
    # The wording is scikit-learn's, because its checks and its users' tests match on it.
    differences = {
        "Feature names unseen at fit time:": set(given) - set(fitted),
        "Feature names seen at fit time, yet now missing:": set(fitted) - set(given),
    }
    details = "".join(
        heading + "\n" + "".join(f"- {shorten(name, 64)}\n" for name in sorted(names)[:5])
        for heading, names in differences.items()
        if names
    )
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )
