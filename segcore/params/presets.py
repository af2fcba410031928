"""Bundles of settings. `balanced` is the fields' own defaults."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "tracking": {"pixels": 26_000, "labels": 400},
        "flow": {"stride": 5, "refinements": 0},
        "diffusion": {"frames": 1},
        "superpixels": {"fine": False},
        "energy": {"margin": 0.1},
        "merging": {"texture": 130, "error": 0.45, "coarse_border": 0.2},
        "finishing": {"smoothing": 1, "least_smoothed": 0.0012},
    },
    "quality": {
        "tracking": {"pixels": 230_000, "labels": 2000, "novelty": 7},
        "flow": {"stride": 3, "refinements": 2},
        "diffusion": {"frames": 3},
        "energy": {"candidates": 3, "diagonals": True, "cycles": 2},
        "merging": {
            "window": 72,
            "texture": 340,
            "error": 0.38,
            "coarse_size": 0.58,
            "coarse_border": 0.25,
        },
        "finishing": {"smoothing": 6},
    },
    "paper": {
        "tracking": {
            "pixels": 190_000,
            "labels": 300,
            "min_area": 0.2,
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
            "components": 3,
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
            "candidates": 4,
            "diagonals": True,
            "cycles": 20,
            "margin": 1,
        },
        "finishing": {
            "smoothing": 1,
            "steadiness": 1,
            "smooth_tolerance": 1000,
            "least_smoothed": 0.001,
        },
    },
}

_LAYER_ENERGY = {"prior": 1, "candidates": 3, "margin": 0.4}
_LAYERS = {
    "flow": {"level": 0, "stride": 4, "refinements": 2},
    "appearance": {"components": 3},
    "energy": _LAYER_ENERGY,
    "finishing": {
        "smoothing": 2,
        # The last frame's say shrinks where two sides move apart, as those of all layers do.
        "steadiness": 64,
        "smooth_tolerance": 25,
        "least_smoothed": 0,
        "edge_tolerance": 25,
    },
}

LAYER_PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        **_LAYERS,
        "tracking": {"pixels": 46_000, "labels": 800, "min_area": 0.2},
        "diffusion": {"frames": 1},
        "energy": {**_LAYER_ENERGY, "consistency": 0},
    },
    "balanced": {**_LAYERS, "tracking": {"labels": 1800, "min_area": 0.2}},
    "quality": {**_LAYERS, "tracking": {"pixels": 230_000, "labels": 2500, "min_area": 0.2}},
    "paper": {"layering": {"solver": "icm"}, "finishing": {"smoothing": 0, "edge_tolerance": 25}},
}
"""The same names for `method=layers`."""
