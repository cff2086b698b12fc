"""The base of the classifiers that take raw tables."""

from typing import Annotated, Any

from splkit._estimator.base import AS_TEXT, Classifier
from splkit._estimator.sparse import MOST_COLUMNS
from splkit._estimator.stored import IF_SET, Shape, Within
from splkit._typing import Indexes, Labels, Mask
from splkit.data.labels import is_labelled
from splkit.data.tables import read_table, require_labels_apart
from splkit.data.transformer import Rows, Transformer, fit_transformer


class TableClassifier(Classifier):
    """A classifier whose rows all pass through one fitted ``Transformer``, and may lack labels."""

    unlabeled: Any

    # The user's rows have n_columns, and the parts after the transformer see n_features.
    n_features_in_: Annotated[int, Within(1, MOST_COLUMNS), Shape("n_columns")]
    feature_names_in_: Annotated[Labels, AS_TEXT, Shape("n_columns"), IF_SET]
    _transformer: Annotated[Transformer, Shape("n_columns", "n_features")]

    @property
    def column_types_(self) -> dict[Any, str]:
        """How each column was read, by its name or else its position.

        The types are "number", "category", "boolean", "date", "duration" and "ignored".
        """
        self._require_fitted()
        return self._transformer.column_types

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_rows(self, X: Any, y: Any, rows: Indexes | None = None, narrow: bool = False) -> Rows:
        """Fit the transformer to some rows, or all, and read all of them."""
        require_labels_apart(table := read_table(X), y)
        self._transformer, read = fit_transformer(table, rows, narrow)
        self._remember_columns(self._transformer.width, self._transformer.names)
        return read

    def _new_rows(self, X: Any) -> Rows:
        self._require_fitted()
        return self._transformer.read(X, type(self).__name__)

    def _scored_rows(self, labels: Labels) -> Mask:
        return is_labelled(labels, self.unlabeled)
