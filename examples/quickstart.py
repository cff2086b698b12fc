"""Wrong labels, then few labels, on the handwritten digits that ship with scikit-learn."""

import numpy as np
from sklearn.datasets import load_digits

import splkit
from splkit.datasets import flip_labels

X, y = load_digits(return_X_y=True)
random = np.random.default_rng(0)
train, test = np.split(random.permutation(len(y)), [1200])
X_train, y_train, X_test, y_test = X[train], y[train], X[test], y[test]

print("A fifth of the training labels flipped. (The first run compiles, which takes a while.)")
noisy = flip_labels(y_train, 0.2)
espl = splkit.ESPLClassifier().fit(X_train, noisy)
print(f"  SVC   test accuracy {splkit.SVC().fit(X_train, noisy).score(X_test, y_test):.1%}")
print(f"  ESPL  test accuracy {espl.score(X_test, y_test):.1%}")

issues = splkit.find_label_issues(X_train, noisy)
suspects = issues["row"]
n_wrong = np.sum(noisy[suspects] != y_train[suspects])
print(f"\n{len(suspects)} suspect labels, of which {n_wrong} were flipped. The likeliest:")
print("   row  given  suggested  true  probability")
for row, given, suggested, probability in list(zip(*issues.values(), strict=True))[:5]:
    print(f"  {row:4}  {given:5}  {suggested:9}  {y_train[row]:4}  {probability:11.3f}")

print("\nAll but three labels of each digit hidden.")
known = np.concatenate([np.flatnonzero(y_train == digit)[:3] for digit in range(10)])
few = np.full(len(y_train), -1)
few[known] = y_train[known]
svc = splkit.SVC().fit(X_train[known], few[known])
mkdpd = splkit.MKDPDClassifier().fit(X_train, few)
print(f"  SVC    test accuracy {svc.score(X_test, y_test):.1%}")
print(f"  MKDPD  test accuracy {mkdpd.score(X_test, y_test):.1%}")
