"""The colours of labels. Each depends on the label alone, so that it is the same in every picture."""

import colorsys
import hashlib

from dmon_kit.data.document import NONE

# Okabe and Ito's palette.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7")
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = PALETTE
GREY, PALE = "#666666", "#EEF0F3"

KNOWN = {
    NONE: PALE,
    **dict.fromkeys(["support", "supports", "pro", "for", "related", "reason"], BLUE),
    **dict.fromkeys(["attack", "attacks", "con", "against", "rebut", "rebuttal"], VERMILION),
    **{"evidence": GREEN, "example": GREEN, "undercut": ORANGE, "partial-attack": ORANGE},
    # SciDTB's labels get colours that stand out from each other, from white and from near-black.
    **{"root": GREEN, "attribution": ORANGE, "bg-compare": PURPLE, "bg-general": SKY, "bg-goal": "#7B52AB"},
    **{"cause": "#8C613C", "comparison": "#B5BD22", "condition": "#C2185B", "contrast": "#4F5BD5"},
    **{"elab-addition": "#17BECF", "elab-aspect": "#F4A582", "elab-definition": "#2E7D32"},
    **{"elab-enum_member": "#B39DDB", "elab-example": "#808080", "elab-process_step": "#E6C700"},
    **{"enablement": "#00838F", "evaluation": "#F06292", "exp-evidence": "#8BC34A", "exp-reason": "#B03A2E"},
    **{"joint": "#607D8B", "manner-means": "#C9A66B", "progression": "#AB47BC", "result": "#80CBC4"},
    **{"same-unit": "#827717", "summary": "#FF7043", "temporal": "#6F93C9"},
}


def label_colour(label: str) -> str:
    """Return a link label's colour as "#RRGGBB": a fixed one for the field's labels, else one from a hash."""
    if label == NONE or label.casefold() in KNOWN.keys() - {NONE}:
        return KNOWN[label.casefold()]
    hue, light, strong, *_ = (b / 255 for b in hashlib.sha256(label.encode(errors="replace")).digest())
    rgb = colorsys.hls_to_rgb(hue, 0.32 + 0.24 * light, 0.45 + 0.3 * strong)
    return "#" + bytes(round(255 * part) for part in rgb).hex().upper()
