"""Write this format version's fixtures: ``python -m tests.persistence.make_fixtures``.

Once released they stand for users' files, and are never written again.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import splkit
from splkit import SVC, ESPLClassifier, LapRLSClassifier, MKDPDClassifier, SPLClassifier
from splkit.persistence.container import VERSION
from splkit.review import ReviewClassifier
from splkit.self_paced import MixtureWeighting
from tests.persistence.zoo import predictions, public_state
from tests.strategies import blobs

FIXTURES = Path(__file__).parent / "fixtures"


def fingerprints(model):
    """Return a checksum of each parameter and fitted attribute. Loading does not round them."""
    state = public_state(model) | model.get_params()
    return {
        name: zlib.crc32(ascii(_plain(value)).encode())
        for name, value in state.items()
        if not hasattr(value, "get_params")
    }


def _plain(value):
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.toarray() if sparse.issparse(value) else value
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _fitted():
    """Yield a name, a fitted model and new rows for it."""
    rows, y = blobs(18, 2, 3, separation=3)
    X, new, y = rows[:15], rows[15:], y[:15]
    names, few = np.array(["1", "2", "żółw"])[y], np.where(np.arange(len(y)) < 6, y, -1)
    frame = pd.DataFrame(X, columns=["größe", "0"])
    inner = SPLClassifier(n_stages=0, C=1.0, gamma=0.5)

    yield "svc", SVC(probability=True, class_weight={"1": 2.0}).fit(frame, names), new
    yield "svc-linear", SVC(np.inf, kernel="linear").fit(X, y.astype(np.uint8)), new
    yield "svc-sparse", SVC(kernel="poly").fit(sparse.csr_matrix(X), names.astype(object)), new
    yield "svc-precomputed", SVC(kernel="precomputed").fit(X @ X.T, y == 0), new @ X.T
    yield "spl", SPLClassifier(None, MixtureWeighting(0.25), n_stages=1).fit(X, 1.0 * y), new
    yield "spl-nested", SPLClassifier(inner, n_stages=0).fit(X, y), new
    yield "espl", ESPLClassifier(n_stages=1).fit(X, names), new
    yield "espl-paper", ESPLClassifier.paper(n_stages=1).fit(X, y), new
    yield "laprls", LapRLSClassifier(n_neighbors=3, metric="cosine").fit(X, few), new
    yield "mkdpd", MKDPDClassifier(n_neighbors=3, scale=True).fit(X, few), new
    yield "mkdpd-graph", MKDPDClassifier(n_neighbors=3).fit(X, few, y[:, None] == y), new

    # Each of these takes a path through a migration that none above does.
    wide = sparse.hstack([rows * [1e3, 1], sparse.eye(18, 800)], format="csr")
    pixels, weights = blobs(18, 31, 3)[0], {"sample_weight": 1.0 * (y != 1)}
    stacked = ESPLClassifier(inner, n_stages=1, final_estimator=LapRLSClassifier(n_neighbors=3))
    yield "svc-weightless", SVC(probability=True).fit(sparse.csr_array(X), y, **weights), new
    yield "espl-stages", ESPLClassifier(n_stages=3).fit(X, y), new
    yield "espl-binary", ESPLClassifier(n_stages=3, scaling=None).fit(X, y == 0), new
    yield "espl-sparse", ESPLClassifier(n_stages=1).fit(wide[:15], y), wide[15:].toarray()
    yield "espl-weightless", ESPLClassifier(n_stages=2).fit(X, names, **weights), new
    yield "espl-stacked", stacked.fit(X, y == 0), new
    yield "mkdpd-pixels", MKDPDClassifier(n_neighbors=3).fit(pixels[:15], few), pixels[15:]
    yield "mkdpd-paper", MKDPDClassifier.paper().fit(X, few), new

    table = pd.DataFrame(
        {"size": np.where(y == 2, np.nan, X[:, 0]), "kind": names, "id": range(15)}
    )
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(15) ** 2 * 3, "D")
    records = [{"size": None, "kind": kind, "day": "2020-06-01"} for kind in ("1", "żółw", "new")]
    yield "espl-table", ESPLClassifier(n_stages=1).fit(table, y), np.array(records)
    yield "mkdpd-table", MKDPDClassifier(n_neighbors=3).fit(table, few), np.array(records)
    votes = np.where(np.arange(15)[:, None] % [2, 3], names[:, None], None)
    yield "review-model", ReviewClassifier().fit(table, votes), np.array(records)


def _review():
    """Return a review that uses every field of its record."""
    X, y = blobs(12, 2, 2, separation=3)
    table = pd.DataFrame({"size": X[:, 0], "kind": [*"ab"] * 6}, [f"row {n}" for n in range(12)])
    votes = pd.DataFrame({"ann": np.array(["no", "yes"])[y], 7: ["no", "?"] * 6}, table.index)
    options = {"groups": np.arange(12) // 2, "pred_probs": 0.2 + 0.6 * y, "unlabeled": "?"}
    review = splkit.Review(table, votes, **options)
    review.tell(["row 0", "row 1", "row 2"], ["yes", None, "żółw"])
    review.tell(["row 3"], ["no"], "bob")
    return review


if __name__ == "__main__":
    (folder := FIXTURES / f"format-{VERSION}").mkdir(parents=True)
    for name, model, rows in _fitted():
        splkit.save(model, folder / f"{name}.splkit")
        outputs = {method: each.tolist() for method, each in predictions(model, rows).items()}
        expected = {"rows": rows.tolist(), "outputs": outputs, "state": fingerprints(model)}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
    splkit.save(_review(), folder / "answers.review")
