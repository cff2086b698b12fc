"""Audit a table's labels: list the suspects, check only those, and retrain."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import splkit

table = load_breast_cancer()
X, X_test, truth, y_test = train_test_split(
    table.data, table.target_names[table.target], test_size=0.4, random_state=0
)
given = splkit.datasets.flip_labels(truth, 0.2)

issues = splkit.find_label_issues(X, given)
suspects, wrong = issues["row"], given != truth
print(f"{wrong.sum()} of {len(given)} labels are wrong.")
print(f"{len(suspects)} are suspect, and {wrong[suspects].sum()} of those are wrong. The worst:")
for row, label, suggested, probability in list(zip(*issues.values(), strict=True))[:5]:
    print(f"  row {row:3}: {label:9} may be {suggested:9} (probability {probability:.3f})")

checked = given.copy()
checked[suspects] = truth[suspects]  # In real work, someone looks at these rows again.
trusted = np.delete(np.arange(len(given)), suspects)

print("\nTest accuracy of a logistic regression, retrained with")
model = make_pipeline(StandardScaler(), LogisticRegression())
for name, rows, labels in (
    ("labels as given", X, given),
    ("suspects dropped", X[trusted], given[trusted]),
    ("suspects checked", X, checked),
    ("all labels right", X, truth),
):
    print(f"  {name:16} {model.fit(rows, labels).score(X_test, y_test):.1%}")
