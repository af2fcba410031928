"""The rows of the ablation table: each one's name, and its changes to the default parameters."""

from typing import Any

ABLATIONS: dict[str, dict[str, Any]] = {
    "Hard propagation": {"diffusion": {"propagation": "hard"}},
    "One past frame": {"diffusion": {"frames": 1}},
    "No textons": {"energy": {"texture": 0}},
    "No superpixel term": {"energy": {"consistency": 0}},
    "No pairwise term": {"energy": {"pairwise": 0}},
}
