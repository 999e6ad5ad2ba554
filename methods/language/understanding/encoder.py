"""The pretrained sentence encoder, all-MiniLM-L6-v2, on ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from echelon.core.errors import RunError

MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers/all-MiniLM-L6-v2
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
WEIGHTS = "onnx/model_quantized.onnx"  # 8 bits, 23 MB
WIDTH = 384  # of a vector
BATCH = 16  # texts
_LONGEST_WAIT = 2_000_000  # seconds. The hub's client overflows if the environment asks for much more

type Vectors = NDArray[np.float32]


class Encoder:
    """Turns texts into vectors. It downloads the model only if the Hugging Face cache lacks it."""

    def __init__(self) -> None:
        # Both libraries read these when they are imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer = _fetch("tokenizer.json")
        weights = _fetch(WEIGHTS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(tokenizer).compile()
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower type
            raise RunError(
                f"cannot load the sentence encoder ({_cause(error)}); "
                f"delete {Path(tokenizer).parents[2]} to download it again"
            ) from error

    def knows(self, word: str) -> bool:
        """Returns whether the word is whole in the model's vocabulary, which a misspelling seldom is."""
        return self._tokenizer.token_to_id(word) is not None

    def __call__(self, texts: Sequence[str]) -> Vectors:
        """Returns the unit vectors [n, 384] of lower-case ASCII texts.

        Activations are quantised per batch, so a vector depends slightly on the texts that came with it.
        """
        tokens = [self._tokenizer.encode(text, padding=None).ids for text in texts]
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.empty((len(texts), WIDTH), np.float32)
        for length in np.unique(lengths):  # texts of one length need no padding
            alike = np.flatnonzero(lengths == length)
            for rows in np.split(alike, range(BATCH, len(alike), BATCH)):
                ids = np.array([tokens[row] for row in rows], np.int64)
                inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                vectors[rows] = self._session.run(None, inputs)[0].sum(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _fetch(name: str) -> str:
    """Returns the local path of one of the model's files."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(MODEL, name, revision=REVISION), str):
        return cached
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        return hf_hub_download(MODEL, name, revision=REVISION)
    except Exception as error:  # the hub's, its HTTP client's or the disk's
        raise RunError(
            f"cannot download the sentence encoder {MODEL} ({_cause(error)}); "
            "connect to huggingface.co once, or set HF_HOME to a cache that holds it"
        ) from error


def _cause(error: Exception) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
