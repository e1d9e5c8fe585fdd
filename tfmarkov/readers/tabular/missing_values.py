"""The markers that databases, spreadsheets and statistics programs write for a missing value."""

from collections.abc import Container

import numpy as np
import pandas as pd

# Markers that are not plausible as a name.
UNAMBIGUOUS_MARKER = r"(?:\\N|NULL|NaN|NaT|<NA>|(?i:#?n/a|#[a-z/0]+[!?]|\(null\)))"
# Markers that can also be a name, such as the country code NA.
AMBIGUOUS_MARKER = r"(?i:|na|nan|nat|null|nil|none|unknown|missing|undefined|[-+]?inf(?:inity)?|--?|\?|\.)"
MISSING_MARKER = f"{UNAMBIGUOUS_MARKER}|{AMBIGUOUS_MARKER}"


def is_missing_marker(text: pd.Series) -> np.ndarray:
    """Return which cells of a column of numbers or dates mark a missing value."""
    return text.str.fullmatch(MISSING_MARKER).to_numpy(bool)


def find_missing_markers(names: pd.Series, kept_names: Container[str]) -> list[str]:
    """Return those of the distinct ids or class `names` that mark a missing value.

    A marker is a name if it is in `kept_names`, or is written like the other names: `NA` among uppercase
    codes, `-` beside `+`, `unknown` beside a single class, `none` among words, or `None` among
    capitalized words.
    """
    is_marker = is_missing_marker(names)
    if not is_marker.any():
        return []
    others = names[~is_marker]
    is_name = {
        "unknown": len(others) == 1,
        "NA": others.str.fullmatch("[A-Z]{2,4}").all(),
        "-": (others == "+").any(),
        "none": others.str.fullmatch(r"\p{Ll}\D*").any(),
        "None": others.str.fullmatch(r"\p{Lu}\D*").all(),
        "NONE": others.str.fullmatch(r"\p{Lu}\D*").all(),
    }
    return [name for name in names[is_marker] if name not in kept_names and not is_name.get(name)]
