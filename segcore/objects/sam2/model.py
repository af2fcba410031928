"""SAM 2.1 (Ravi et al., 2024) as three calls on arrays: encode, decode and remember.

transformers' own video session keeps every frame. Here the caller holds the memories, so that
they are few, and can be stored between steps.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import Sam2VideoConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe
from transformers.utils import logging

from segcore._util.arrays import Bytes, Floats
from segcore.objects.sam2.weights import weights_folder

SIDE = 448
"""Of the model's input. The encoder's attention windows then tile it with no padding."""

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_POINTER_SPAN = 15

Point = tuple[float, float, int]
"""x and y in the input's pixels, then 0 for outside, 1 for inside, 2 and 3 for a box's corners."""


@dataclass(frozen=True)
class Encoding:
    """A picture as the model sees it."""

    detail: list[torch.Tensor]
    features: torch.Tensor
    positions: torch.Tensor


@dataclass(frozen=True)
class Proposal:
    """One mask that the model offers."""

    logits: Floats
    """(SIDE / 4, SIDE / 4)"""
    quality: float
    """The model's estimate of its overlap with the truth."""
    present: float
    """Log odds that the object is in the picture at all."""
    pointer: Floats


@dataclass(frozen=True)
class Memory:
    """What the model keeps of an object in one frame."""

    features: Floats
    pointer: Floats


class Sam2:
    """On a GPU if there is one, and in bfloat16 where the hardware has it. Threads can share it."""

    def __init__(self) -> None:
        folder = weights_folder()
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._dtype = best_dtype()
        fields = json.loads((folder / "config.json").read_bytes())
        fields.pop("memory_attention_rope_theta", None)  # It is the default, under an old name.
        config: Any = Sam2VideoConfig.from_dict(fields)
        config.image_size = config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_config.image_size = [SIDE, SIDE]
        config.vision_config.backbone_feature_sizes = [[SIDE // k] * 2 for k in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [SIDE // 16] * 2
        logging.disable_progress_bar()
        net: Any = Sam2VideoModel.from_pretrained(folder, config=config, dtype=self._dtype)
        self._net = net.to(self._device).eval().requires_grad_(False)
        self._image_positions = net.get_image_wide_positional_embeddings()
        shape = torch.Size([1, net.mem_dim, SIDE // 16, SIDE // 16])
        positions = net.memory_encoder.position_encoding(shape, self._device, self._dtype)
        self._memory_positions = positions.flatten(2).permute(2, 0, 1)

    def encode(self, rgb: Bytes) -> Encoding:
        """A (SIDE, SIDE, 3) picture."""
        output = self._net.get_image_features(self._tensor(normalised(rgb))[None], return_dict=True)
        *detail, features = output.fpn_hidden_states
        return Encoding(
            [_as_map(one) for one in detail], features, output.fpn_position_encoding[-1]
        )

    def decode(
        self, picture: Encoding, points: Sequence[Point] = (), logits: Floats | None = None
    ) -> list[Proposal]:
        """Masks for points and an earlier mask's logits: the likeliest, then three alternatives."""
        features = _as_map(picture.features + self._net.no_memory_embedding)
        return [
            *self._proposals(picture, features, points, logits, several=False),
            *self._proposals(picture, features, points, logits, several=True),
        ]

    def recall(self, picture: Encoding, memories: Sequence[tuple[Memory, int]]) -> list[Proposal]:
        """Three masks of a remembered object. Each memory has an age from 1, or 0 if prompted."""
        net, width = self._net, self._net.mem_dim
        ages = [age for _, age in memories]
        tokens = [self._tensor(memory.features) for memory, _ in memories]
        places = [
            self._memory_positions + net.memory_temporal_positional_encoding[age - 1]
            for age in ages
        ]
        pointers = self._tensor(np.stack([memory.pointer for memory, _ in memories]))
        gaps = torch.tensor([age or _POINTER_SPAN for age in ages], device=self._device)
        times = get_1d_sine_pe(gaps / _POINTER_SPAN, net.hidden_dim)
        times = net.temporal_positional_encoding_projection_layer(times.to(self._dtype))
        parts = net.hidden_dim // width
        attended = net.memory_attention(
            picture.features,
            torch.cat([*tokens, pointers.reshape(-1, 1, width)]),
            picture.positions,
            torch.cat([*places, times.repeat_interleave(parts, 0)[:, None]]),
            parts * len(ages),
        )
        return self._proposals(
            picture, _as_map(attended[0].transpose(0, 1)), (), None, several=True
        )

    def remember(self, picture: Encoding, cover: Floats, pointer: Floats | None = None) -> Memory:
        """From the (SIDE, SIDE) share of each pixel that is the object, and any pointer for it."""
        net, mask = self._net, self._tensor(cover)[None, None]
        features = net.memory_encoder(_as_map(picture.features), 20 * mask - 10)[0]
        if not (cover > 0.5).any():
            features = features + net.occlusion_spatial_embedding_parameter[..., None, None]
            pointer = _array(net.no_object_pointer[0])
        elif pointer is None:
            logits = _array(net.mask_downsample(mask)[0, 0])
            proposals = self._proposals(
                picture, _as_map(picture.features), (), logits, several=True
            )
            pointer = max(proposals, key=lambda proposal: proposal.quality).pointer
        return Memory(_array(features.flatten(2).permute(2, 0, 1)), pointer)

    def _proposals(
        self,
        picture: Encoding,
        features: torch.Tensor,
        points: Sequence[Point],
        logits: Floats | None,
        several: bool,
    ) -> list[Proposal]:
        table = torch.tensor(points or [(0, 0, -1)], dtype=torch.float32, device=self._device)
        sparse, dense = self._net.prompt_encoder(
            table[None, None, :, :2],
            table[None, None, :, 2].int(),
            None,
            None if logits is None else self._tensor(logits)[None, None],
        )
        masks, qualities, tokens, present = self._net.mask_decoder(
            features, self._image_positions, sparse.to(self._dtype), dense, several, picture.detail
        )
        pointers = self._net.object_pointer_proj(tokens)
        return [
            Proposal(_array(mask), float(quality), float(present), _array(pointer))
            for mask, quality, pointer in zip(
                masks[0, 0], qualities[0, 0], pointers[0, 0], strict=True
            )
        ]

    def _tensor(self, values: Floats) -> torch.Tensor:
        return torch.tensor(values, dtype=self._dtype, device=self._device)


def best_dtype() -> torch.dtype:
    """bfloat16, unless the hardware only emulates it, which is slower than float32."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32


def normalised(rgb: Bytes) -> Floats:
    """An (H, W, 3) picture as the (3, H, W) that the model takes."""
    return np.asarray((rgb / 255 - _MEAN) / _SPREAD, np.float32).transpose(2, 0, 1)


def _as_map(tokens: torch.Tensor) -> torch.Tensor:
    """(side², 1, C) as (1, C, side, side)."""
    side = round(len(tokens) ** 0.5)
    return tokens.permute(1, 2, 0).reshape(1, -1, side, side)


def _array(values: torch.Tensor) -> Floats:
    return np.asarray(values.float().cpu().numpy(), np.float32)
