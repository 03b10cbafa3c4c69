"""A classifier of images or of texts, as `transformers` builds it."""

import copy
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from unlearn_core.data.decoding import Framing, decode_image
from unlearn_core.errors import InputError
from unlearn_core.models.devices import CPU
from unlearn_core.models.hub import loading as hub
from unlearn_core.spec.data import FRAMING
from unlearn_core.wording import some_of

_KEY = "model.architecture"
_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}
_NO_STATED_LIMIT = 1_000_000
# Of a pixel's range. Libraries round differently, which comes to far less.
_MOST_PIXEL_ERROR = 0.01


def hub_classifier(name: str) -> "HubClassifier":
    return _opened(name, hub.version_of(name, _KEY) if Path(name).is_dir() else "")


@lru_cache(maxsize=2)
def _opened(name: str, version: str) -> "HubClassifier":
    return HubClassifier(name)


class HubClassifier:
    def __init__(self, name: str) -> None:
        self.name, self._config, library = name, hub.config_of(name, _KEY), hub.library()
        self.takes_images = type(self._config) in library.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
        if not self.takes_images and type(self._config) not in library.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
            raise InputError(
                f"{_KEY}: {name} is a {self._config.model_type} model, which cannot classify images or texts."
            )
        self._auto = (
            library.AutoModelForImageClassification if self.takes_images else library.AutoModelForSequenceClassification
        )
        with hub.explaining(name, _KEY):
            shapes = hub.adapter_shapes(name) if hub.base_of(name) else {}
        heads = [shape[0] for key, shape in shapes.items() if key.startswith(("classifier.", "score."))]
        if heads and self._config.num_labels not in heads:
            self._config.num_labels = min(heads)
        if not self.takes_images and self._config.pad_token_id is None:
            self._config.pad_token_id = self.pad_token

    @property
    def labels(self) -> list[str]:
        return [str(self._config.id2label[number]) for number in range(self._config.num_labels)]

    @property
    def has_head(self) -> bool:
        """Whether it was published as a classifier with one class for each sample."""
        is_single = getattr(self._config, "problem_type", None) in (None, "single_label_classification")
        return not self._published[1] and is_single and self._config.num_labels > 1

    @cached_property
    def _published(self) -> tuple[Any, list[str]]:
        with torch.random.fork_rng([]), CPU:
            return hub.published(self._auto, self.name, copy.deepcopy(self._config), torch.float32, _KEY)

    def weights(self, key: str) -> dict[str, Tensor]:
        model, missing = self._published
        if not self.has_head:
            cause = f"lacks {some_of(missing, 3)}" if missing else "does not choose one class among several"
            raise InputError(f"{key}: {self.name} {cause}, so it is no trained classifier. It can be fine-tuned here.")
        return dict(model.state_dict())

    def build(self, classes: int) -> nn.Module:
        config = copy.deepcopy(self._config)
        config.num_labels, config.problem_type = classes, None
        with hub.explaining(self.name, _KEY):
            attention = hub.attention_of(self._auto, config)
            model: nn.Module = self._auto.from_config(config, dtype=torch.float32, attn_implementation=attention)
        return model

    def load_backbone(self, model: Any) -> None:
        """The output layer, and whatever else the files lack, stays as it was drawn."""
        source, missing = self._published
        own = {key: value for key, value in source.state_dict().items() if key not in missing}
        prefix = f"{model.base_model_prefix}."
        model.load_state_dict({key: value for key, value in own.items() if key.startswith(prefix)}, strict=False)

    @cached_property
    def tokenizer(self) -> Any:
        tokenizer = hub.tokenizer_of(self.name, _KEY)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"{_KEY}: {self.name} has no tokenizer. Save that into the same folder.")
        return tokenizer

    @property
    def pad_token(self) -> int:
        known = self._config.pad_token_id, self.tokenizer.pad_token_id, self.tokenizer.eos_token_id, 0
        return next(int(each) for each in known if each is not None)

    @property
    def max_tokens(self) -> int:
        positions = getattr(self._config, "max_position_embeddings", -1)
        return int(min(self.tokenizer.model_max_length, positions if positions > 0 else _NO_STATED_LIMIT))

    @cached_property
    def processor(self) -> Any:
        with hub.explaining(self.name, _KEY):
            holder = hub.holder_of(self.name, "preprocessor_config.json")
            return hub.library().AutoImageProcessor.from_pretrained(holder, trust_remote_code=False)

    def image_settings(self) -> dict[str, Any]:
        """The keys of a spec that give the pixels of the model's own image processor. It is tried, to make sure."""
        processor = self.processor
        mean, deviation = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        mean, deviation = (np.broadcast_to(np.asarray(each, float), 3) for each in (mean, deviation))
        coarse = np.random.default_rng(0).integers(256, size=(24, 33, 3), dtype=np.uint8)
        picture = Image.fromarray(coarse).resize((661, 480), Image.Resampling.BICUBIC)
        theirs = processor(picture, return_tensors="pt")["pixel_values"][0].permute(1, 2, 0).numpy() * deviation + mean
        side, sizes = len(theirs), {key: value for key, value in dict(processor.size).items() if value}
        shares = (getattr(processor, "crop_pct", None), side / sizes.get("shortest_edge", sizes.get("height", side)), 1)
        interpolation, errors = _FILTERS.get(int(processor.resample), "bicubic"), {}
        for share, resize, resizer in product(
            filter(None, shares), ("crop-floor", "stretch"), ("pillow", "torchvision")
        ):
            framing = Framing(side, resize, float(share), interpolation, resizer)
            ours = decode_image(np.asarray(picture), framing) / 255
            if share <= 1 and ours.shape == theirs.shape:
                errors[framing] = np.abs(ours - theirs).mean()
        if errors and errors[best := min(errors, key=errors.__getitem__)] < _MOST_PIXEL_ERROR:
            scaling = {"model.mean": mean.tolist(), "model.std": deviation.tolist()}
            return {f"data.{key}": value for key, value in zip(FRAMING, best, strict=True)} | scaling
        raise InputError(
            f"{_KEY}: {self.name} prepares its images in a way that a spec cannot express. Use it from Python, with "
            "its own image processor and unlearn()."
        )

    def save(self, model: Any, folder: Path) -> None:
        model.save_pretrained(folder)
        (self.processor if self.takes_images else self.tokenizer).save_pretrained(folder)
