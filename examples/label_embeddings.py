"""Label embeddings from five labels per class, then ask for the labels that would help most."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import splkit

images, truth = load_digits(return_X_y=True)
embeddings = PCA(32, random_state=0).fit_transform(images)  # Stands in for an encoder of yours.
random = np.random.default_rng(0)

y = np.full(len(truth), -1)
for digit in range(10):
    y[random.choice(np.flatnonzero(truth == digit), 5, replace=False)] = digit


def report(name, predicted):
    hidden = y == -1
    print(f"{name:5} from {np.sum(~hidden)} labels: {np.mean((predicted == truth)[hidden]):.1%}")


print("Accuracy on the rows without a label")
report("SVC", splkit.SVC().fit(embeddings[y != -1], y[y != -1]).predict(embeddings))
model = splkit.MKDPDClassifier().fit(embeddings, y)
report("MKDPD", model.transduction_)

for _ in range(3):
    confidence = np.where(y == -1, model.label_distributions_.max(axis=1), np.inf)
    doubtful = confidence.argsort()[:10]
    y[doubtful] = truth[doubtful]  # In real work, someone labels these rows.
    report("MKDPD", model.relabel(y).transduction_)
