"""The base of the classifiers that take raw tables."""

from typing import Annotated, Any

from splkit._estimator.base import AS_TEXT, Classifier
from splkit._estimator.sparse import MOST_COLUMNS, Features
from splkit._estimator.stored import IF_SET, Shape, Within
from splkit._typing import Indexes, Labels, Mask
from splkit.data.labels import is_labelled
from splkit.data.tables import read_table
from splkit.data.transformer import Transformer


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

    def _fit_features(self, X: Any, rows: Indexes | None = None) -> Features:
        """Fit the transformer to the rows that have weight, and return the features of all rows."""
        table = read_table(X)
        self._transformer = Transformer.fit(table, rows)
        self._remember_columns(table.shape[1], table.names)
        return self._transformer(table)

    def _scored_rows(self, labels: Labels) -> Mask:
        return is_labelled(labels, self.unlabeled)

    def _new_features(self, X: Any) -> Features:
        self._require_fitted()
        return self._transformer(X, type(self).__name__)
