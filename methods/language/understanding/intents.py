"""What a phrase is after, learned at start-up from the examples in phrases/."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from echelon.methods.language.understanding.encoder import Encoder, Vectors
from echelon.methods.language.understanding.wording import THING, gist, masked, phrases, plain

ACTIONS = ("door", "locked", "key", "exit")
KINDS = (*ACTIONS, "remark", "query", "unsupported")

SHARPNESS = 0.8
WEIGHTS = (0.42, 0.29, 0.29)  # of the phrase, its verbs and its word pairs in the likeness of two phrases
RIDGE = 0.05
# An example scores 1 for its kind and 0 for the others. A sure reading scores LEAST, and MARGIN over the second.
LEAST = 0.4
MARGIN = 0.1

_SLIGHT = {"the", "that", "a", "red"}
_NOUNS = {"green", "door", "key", "exit", "goal", "square", "tile"}
_VERB = re.compile(r"\b(\w+)(?= (?:the|that|it|up|red|door|key|exit)\b|$)")
_OBJECT = re.compile(r"\b(?:the|that|a|an|my|your|some)(?: red| green)? (\w+)$")
_RESULT = re.compile(r"(door|one|it) open$|your (bag|pocket|inventory)$")  # "Twist the door open": any verb will do.


@dataclass(frozen=True)
class Intent:
    kind: str
    sure: bool


class Intents:
    """Kernel ridge regression from a phrase to its kind, with k(a, b) = exp(SHARPNESS · (likeness(a, b) − 1)).

    The likeness is a weighted mean of three cosines: of the phrases' vectors; of the vectors of their other words than
    the nouns, which drown the verb; and of their words and word pairs, which tell "pick up" from "give up".
    """

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        kinds = {masked(gist(plain(phrase))): kind for kind in KINDS for phrase in phrases(kind)}
        kinds.pop("", None)
        self.words = Counter(word for text in kinds for word in text.split())
        self._word_vectors = dict(zip(self.words, encoder(list(self.words)), strict=True))
        self._asked = {word for text, kind in kinds.items() if kind in ACTIONS for word in text.split()}
        remarked = {word for text, kind in kinds.items() if kind == "remark" for word in text.split()}
        refused = [text for text, kind in kinds.items() if kind == "unsupported" and THING.search(text)]
        # "Close" lies too near "open" to leave to chance.
        self._refused = {text.split()[0] for text in refused} - self._asked - remarked

        texts = list(kinds)
        holders = defaultdict(list)
        for row, text in enumerate(texts):
            for term in _terms(text):
                holders[term].append(row)
        self._holders = {term: np.array(rows) for term, rows in holders.items()}
        self._term_counts = np.array([len(_terms(text)) for text in texts], np.float32)
        views = self._views(texts)
        self._centre = views.mean(axis=0)
        self._examples = self._features(views)
        gram = self._kernel(texts, self._examples) + RIDGE * np.eye(len(texts), dtype=np.float32)
        targets = np.array([[kind == each for each in KINDS] for kind in kinds.values()], np.float32)
        self._weights = np.linalg.solve(gram, targets)

    def scores(self, text: str) -> dict[str, float]:
        kernel = self._kernel([text], self._features(self._views([text])))
        return dict(zip(KINDS, (kernel @ self._weights)[0], strict=True))

    def __call__(self, text: str) -> Intent:
        """The intent of a gist."""
        text = masked(text).replace(",", "")
        if self._refused & set(_VERB.findall(text)) and not _RESULT.search(text):
            return Intent("unsupported", sure=True)
        scores = self.scores(text)
        door = max("door", "locked", key=scores.__getitem__)
        scores[door] = scores.pop("door") + scores.pop("locked")  # they are no rivals: a colour settles it
        *_, second, best = sorted(scores, key=scores.__getitem__)
        sure = scores[best] - scores[second] > MARGIN and scores[best] > LEAST
        if best in ACTIONS and not THING.search(text) and (noun := _OBJECT.search(text)):
            sure = sure and noun[1] in self._asked  # "open the red tin" is all but "open the red"
        return Intent(best, sure)

    def _views(self, texts: list[str]) -> Vectors:
        """[n, 2, 384]: each phrase, and the mean of its words taken alone, but for the nouns."""
        verbs = [[word for word in text.split() if word not in _SLIGHT | _NOUNS] or ["the"] for text in texts]
        means = [np.mean([self._word(word) for word in words], axis=0) for words in verbs]
        return np.stack([self.encoder(texts), means], axis=1)

    def _word(self, word: str) -> Vectors:
        return self._word_vectors[word] if word in self._word_vectors else self.encoder([word])[0]

    def _features(self, views: Vectors) -> Vectors:
        """[n, 768], whose dot products are the weighted cosines of the views [n, 2, 384]."""
        centred = views - self._centre
        scale = np.sqrt(WEIGHTS[:2], dtype=np.float32)[:, None] / np.linalg.norm(centred, axis=-1, keepdims=True)
        return (centred * scale).reshape(len(views), -1)

    def _kernel(self, texts: list[str], features: Vectors) -> Vectors:
        """[n, examples]."""
        likeness = features @ self._examples.T
        for row, terms in zip(likeness, map(_terms, texts), strict=True):
            shared = np.zeros_like(row)
            for term in terms & self._holders.keys():
                shared[self._holders[term]] += 1
            row += WEIGHTS[2] * shared / np.sqrt(len(terms) * self._term_counts)
        return np.exp(SHARPNESS * (likeness - 1))


def _terms(text: str) -> set[str]:
    """A phrase's words and pairs of neighbours, where ^ and $ are its two ends."""
    words = [word for word in text.split() if word not in _SLIGHT]
    return {*words, *map(" ".join, pairwise(["^", *words, "$"]))}
