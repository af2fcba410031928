"""The rows of the ablation table: each one's name, and its changes to the default parameters."""

from typing import Any

_MEAN_SHIFT = [{"spatial": 6, "colour": colour} for colour in (8, 10, 12, 14)]
_NO_MOTION = dict.fromkeys(("motion", "salience", "separation", "drift", "succession"), 0)

ABLATIONS: dict[str, dict[str, Any]] = {
    "Hard propagation": {"diffusion": {"propagation": "hard"}},
    "One past frame": {"diffusion": {"frames": 1}},
    "Mean-shift maps alone": {"superpixels": {"fine": False, "mean_shift": _MEAN_SHIFT}},
    "SLIC 200 and 500 alone": {"superpixels": {"fine": False, "counts": [200, 500]}},
    "No superpixel term": {"energy": {"consistency": 0}},
    "No textons in tracking": {"energy": {"texture": 0}},
    "No pairwise term": {"energy": {"pairwise": 0}},
    "No smoothing": {"finishing": {"smoothing": 0}},
    "No motion evidence": {
        "tracking": {"motion_split": 0},
        "flow": {"match_labels": False},
        "energy": {"motion": 0},
        "merging": _NO_MOTION,
    },
    "No texture between regions": {"merging": {"texture": 0}},
    "No linking": {"merging": {"linking": 0, "succession": 0}},
    "No succession": {"merging": {"succession": 0}},
    "With stretched diffusion": {"diffusion": {"stretch": 0.3}},
    "With the backward pass": {"finishing": {"backward": True}},
}
