"""Bundles of settings. `balanced` is the fields' own defaults."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "tracking": {"pixels": 26_000, "labels": 400},
        "flow": {"refinements": 0, "match_labels": False},
        "diffusion": {"frames": 1},
        "superpixels": {"fine": False},
        "energy": {"motion": 0},
    },
    "quality": {
        "tracking": {"pixels": 230_000, "labels": 1500, "novelty": 7},
        "flow": {"stride": 4, "refinements": 2},
        "diffusion": {"frames": 3},
        "energy": {"diagonals": True, "cycles": 2},
        "merging": {"window": 96, "linking": 0.3, "colour": 0.95, "separation": 1.2},
    },
    "paper": {
        "tracking": {
            "pixels": 190_000,
            "labels": 300,
            "first_frame": "mean_shift",
            "motion_split": 0,
            "chi_squared": 0.25,
        },
        "flow": {"algorithm": "sift", "match_labels": False},
        "diffusion": {
            "cores": "skeleton",
            "core_depth": 3,
            "frames": 3,
            "spread": 6,
            "coherence": 2,
        },
        "appearance": {
            "light_response": 1,
            "follow_light": False,
            "filters": "bank",
            "textons": 200,
        },
        "superpixels": {
            "fine": False,
            "counts": [200, 500],
            "mean_shift": [{"spatial": 6, "colour": colour} for colour in (8, 10, 12, 14)],
            "quality": 0.5,
        },
        "energy": {
            "colour": 0.31,
            "texture": 0.56,
            "prior": 0.13,
            "motion": 0,
            "consistency": 1,
            "pairwise": 3,
            "diagonals": True,
            "cycles": 20,
            "margin": 1,
        },
        "finishing": {"smooth_tolerance": 1000, "least_smoothed": 0.001},
    },
}

_CLOSE_FLOW = {"level": 0, "stride": 4, "refinements": 2}

LAYER_PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "tracking": {"pixels": 46_000, "labels": 800},
        "flow": _CLOSE_FLOW,
        "diffusion": {"frames": 1},
        "energy": {"consistency": 0},
    },
    "balanced": {"tracking": {"labels": 1500}, "flow": _CLOSE_FLOW},
    "quality": {"tracking": {"pixels": 230_000, "labels": 2500}, "flow": _CLOSE_FLOW},
    "paper": {"layering": {"solver": "icm"}, "finishing": {"smooth": False}},
}
"""The same names for `method=layers`."""
