"""What a phrase is after, learned at start-up from the examples in phrases/."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from .encoder import Encoder, Vectors
from .wording import THING, gist, masked, phrases, plain

ACTIONS = ("door", "locked", "key", "exit")
KINDS = (*ACTIONS, "remark", "query", "unsupported")

SHARPNESS = 1.2
RIDGE = 0.05
# An example scores 1 for its kind and 0 for the others. A sure reading scores LEAST, and MARGIN over the second.
LEAST = 0.4
MARGIN = 0.1


@dataclass(frozen=True)
class Intent:
    kind: str
    sure: bool


class Intents:
    """Kernel ridge regression from a phrase's vector to its kind, with k(a, b) = exp(SHARPNESS · (a·b − 1))."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._word = cache(encoder)
        kinds = {masked(gist(plain(phrase))): kind for kind in KINDS for phrase in phrases(kind)}
        kinds.pop("", None)
        kinds |= {masked(text.replace("red", "green")): kind for text, kind in kinds.items() if kind == "door"}
        self.words = Counter(word for text in kinds for word in text.split())
        asked = {word for text, kind in kinds.items() if kind in (*ACTIONS, "remark") for word in text.split()}
        refused = [text for text, kind in kinds.items() if kind == "unsupported" and THING.search(text)]
        self._refused = {text.split()[0] for text in refused} - asked  # "close" lies too near "open" to leave to chance

        views = np.stack([self._views(text) for text in kinds])
        self._centre = views.mean(axis=0)
        self._examples = self._features(views)
        gram = self._kernel(self._examples) + RIDGE * np.eye(len(kinds), dtype=np.float32)
        targets = np.array([[kind == each for each in KINDS] for kind in kinds.values()], np.float32)
        self._weights = np.linalg.solve(gram, targets)

    def scores(self, text: str) -> dict[str, float]:
        features = self._features(self._views(text)[None])
        return dict(zip(KINDS, (self._kernel(features) @ self._weights)[0], strict=True))

    def __call__(self, text: str) -> Intent:
        """The intent of a gist."""
        text = masked(text).replace(",", "")
        if self._refused & set(text.split()):
            return Intent("unsupported", sure=True)
        scores = self.scores(text)
        door = max("door", "locked", key=scores.__getitem__)
        scores[door] = scores.pop("door") + scores.pop("locked")  # they are no rivals: a colour settles it
        *_, second, best = sorted(scores, key=scores.__getitem__)
        return Intent(best, sure=scores[best] - scores[second] > MARGIN and scores[best] > LEAST)

    def _views(self, text: str) -> Vectors:
        """[2, 384]: the phrase, and the mean of its words taken alone, in which the noun does not drown the verb."""
        return np.stack([self.encoder(text), np.mean([self._word(word) for word in text.split()], axis=0)])

    def _features(self, views: Vectors) -> Vectors:
        """Unit vectors [n, 768] that weigh both views alike, for views [n, 2, 384]."""
        centred = views - self._centre
        return (centred / np.linalg.norm(centred, axis=-1, keepdims=True)).reshape(len(views), -1) * 0.5**0.5

    def _kernel(self, features: Vectors) -> Vectors:
        return np.exp(SHARPNESS * (features @ self._examples.T - 1))
