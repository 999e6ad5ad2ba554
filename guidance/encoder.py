"""The pretrained sentence encoder, all-MiniLM-L6-v2, on ONNX Runtime."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..runs.errors import RunError

MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers/all-MiniLM-L6-v2
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
WEIGHTS = "onnx/model_quantized.onnx"  # 8 bits, 23 MB

Vectors = NDArray[np.float32]


class Encoder:
    """Loads the model from the Hugging Face cache, and downloads it only if it is not there."""

    def __init__(self) -> None:
        # Both libraries read these when they are imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import onnxruntime

        tokenizer, weights = _fetch("tokenizer.json"), _fetch(WEIGHTS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._ids: dict[str, int] = json.loads(Path(tokenizer).read_bytes())["model"]["vocab"]
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower type
            raise RunError(
                f"cannot load the sentence encoder ({_cause(error)}); "
                f"delete {Path(tokenizer).parents[2]} to download it again"
            ) from error

    def knows(self, word: str) -> bool:
        """Whether the word is whole in the model's vocabulary, which a misspelling seldom is."""
        return word in self._ids

    def __call__(self, text: str) -> Vectors:
        """The unit vector [384] of a lower-case ASCII text.

        One text at a time: activations are quantised per call, so in a batch each would depend on the others.
        """
        tokens = [token for word in re.findall(r"[a-z0-9]+|'", text) for token in self._pieces(word)]
        ids = np.array([[self._ids[token] for token in ("[CLS]", *tokens, "[SEP]")]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, inputs)[0][0].sum(axis=0)
        return vector / np.linalg.norm(vector)

    def _pieces(self, word: str, prefix: str = "") -> list[str]:
        """WordPiece: the longest known start, again and again. Every ASCII letter and digit is known."""
        if not word:
            return []
        end = next(end for end in range(len(word), 0, -1) if prefix + word[:end] in self._ids)
        return [prefix + word[:end], *self._pieces(word[end:], "##")]


def _fetch(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(MODEL, name, revision=REVISION), str):
        return cached
    try:
        return hf_hub_download(MODEL, name, revision=REVISION)
    except Exception as error:  # the hub's, its HTTP client's or the disk's
        raise RunError(
            f"cannot download the sentence encoder {MODEL} ({_cause(error)}); "
            "connect to huggingface.co once, or set HF_HOME to a cache that holds it"
        ) from error


def _cause(error: Exception) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
