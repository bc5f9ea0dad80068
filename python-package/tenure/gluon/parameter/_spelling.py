"""A misspelt attribute would be set without effect, and leave a parameter training as before."""

from __future__ import annotations

import difflib
import re

TRAINING_ATTRIBUTES = ("grad_req", "lr_mult", "wd_mult")

# Other libraries' names for them, and longer forms.
_OTHER_NAMES = {
    "grad_req": "requires?_grad|trainable|stop_gradient|grad_req[a-z]+",
    "lr_mult": "lr|learning_rate|lr_mult[a-z]+",
    "wd_mult": "wd|weight_decay|decay_mult|wd_mult[a-z]+",
}


def meant_by(name: str) -> str | None:
    """The attribute that a new one is a mistake for. Any other new one is the program's own."""
    if name.startswith("_") or name.startswith(tuple(f"{each}_" for each in TRAINING_ATTRIBUTES)):
        return None
    for known, pattern in _OTHER_NAMES.items():
        if re.fullmatch(pattern, name):
            return known
    return next(iter(difflib.get_close_matches(name.lower(), TRAINING_ATTRIBUTES, 1, 0.8)), None)
