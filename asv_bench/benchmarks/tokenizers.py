"""The fixtures' tokenizers. Time and memory should grow in step with the text, in any shape."""

from pathlib import Path

import numpy as np

import csm

MODELS = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "models"
WORDS = ["The", "film", "was", "not", "very", "good,", "ungoodly", "bad!", "Café", "好"]


class Tokenizing:
    params = (
        ["bert", "wordpieces", "phrases", "pieces", "fast_pieces", "normalized"],
        [(1, 20), (256, 20), (2_560, 20), (1, 51_200)],
    )
    param_names = ("tokenizer", "sentences_and_words")

    def setup(self, tokenizer, shape):
        rows = np.random.default_rng(0).choice(WORDS, shape)
        self.text = np.array([" ".join(row).encode() for row in rows], object)
        if tokenizer == "bert":
            self.function = csm.load(MODELS / "sentiment").signatures["serving_default"]
        else:
            self.function = csm.load(MODELS / "tokenizers").function(tokenizer)
        self.function(text=self.text)

    def time_call(self, *_):
        self.function(text=self.text)

    peakmem_call = time_call


def timeraw_first_answer():
    model = f"csm.load({str(MODELS / 'sentiment')!r})"
    return f"import csm; {model}.signatures['serving_default'](text=['A good café!'])"
