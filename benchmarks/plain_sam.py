"""SAM 2.1 tiny as transformers runs it, on a square crop of 512² for each box: what ours is set against."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from maritime_data.dataset import Pixels
from maritime_data.perception.segmenters import Cut, Prompt
from maritime_data.perception.segmenters.sam import MODEL
from maritime_data.perception.segmenters.sam_network import MEAN, STD

SIZE = 512
CONTEXT = 1.5
"""The crop's side, in longer sides of the box."""


class PlainSam:
    def __init__(self) -> None:
        config = Sam2Config.from_dict(Sam2Config.get_config_dict(MODEL)[0])
        config.prompt_encoder_config.image_size = SIZE
        config.vision_config.backbone_feature_sizes = [[SIZE // stride] * 2 for stride in (4, 8, 16)]
        self.model = Sam2Model.from_pretrained(MODEL, config=config, use_kernels=False).eval()

    def cut(self, image: Pixels, prompts: Sequence[Prompt]) -> list[Cut]:
        return [self._cut(image, np.reshape(prompt.box, (2, 2))) for prompt in prompts]

    @torch.inference_mode()
    def _cut(self, image: Pixels, corners: np.ndarray) -> Cut:
        sides = corners[1] - corners[0]
        margins = np.ceil((CONTEXT * sides.max() - sides) / 2).astype(int)
        x, y = (np.arange(*ends) for ends in zip(corners[0] - margins, corners[1] + margins, strict=True))
        crop = image.take(y, 0, mode="clip").take(x, 1, mode="clip")
        pixels = cv2.resize(
            crop, (SIZE, SIZE), interpolation=cv2.INTER_AREA if len(x) > SIZE else cv2.INTER_CUBIC
        )
        box = np.array([margins, margins + sides]) * SIZE / (len(x), len(y))
        found = self.model(
            torch.tensor((pixels - MEAN) / STD, dtype=torch.float32).permute(2, 0, 1)[None],
            input_boxes=torch.tensor(box, dtype=torch.float32).reshape(1, 1, 4),
            multimask_output=False,
        )
        logits = cv2.resize(found.pred_masks[0, 0, 0].numpy(), (len(x), len(y)))
        (left, top), (right, bottom) = margins, margins + sides
        return Cut(logits[top:bottom, left:right] > 0, float(found.iou_scores))
