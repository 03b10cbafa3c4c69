"""Tiny Hugging Face classifiers in folders, and data for them."""

import numpy as np
import pandas as pd
import torch
from PIL import Image

from tests.texts import ANIMALS, COLOURS

LABELS = ["tench, Tinca tinca", "golden retriever", "crane", "crane", *(f"thing {number}" for number in range(26))]
TOPICS = {"card": "my card is lost", "fee": "why was there a fee", "pin": "the pin is blocked"}
_SMALL = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_image_model(folder, kind="resnet", **saving):
    import transformers as hf

    names = {"id2label": dict(enumerate(LABELS))}
    torch.manual_seed(0)
    if kind == "resnet":
        config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 16], depths=[1, 1], **names)
        processor = hf.ConvNextImageProcessor(size={"shortest_edge": 24}, crop_pct=0.875, resample=3)
    else:
        config = hf.ViTConfig(image_size=24, patch_size=8, initializer_range=0.2, **_SMALL, **names)
        processor = hf.ViTImageProcessor(size={"height": 24, "width": 24})
    hf.AutoModelForImageClassification.from_config(config).save_pretrained(folder, **saving)
    processor.save_pretrained(folder)
    return folder


def save_photographs(folder, count=6):
    """Smooth, and of several shapes."""
    folder.mkdir(parents=True)
    generator = np.random.default_rng(0)
    for number in range(count):
        coarse = Image.fromarray(generator.integers(256, size=(4, 5, 3), dtype=np.uint8))
        coarse.resize((41 + 9 * number, 64), Image.Resampling.BICUBIC).save(folder / f"{number}.png")
    return folder


def their_logits(folder, photographs):
    import transformers as hf

    model, processor = (
        each.from_pretrained(folder) for each in (hf.AutoModelForImageClassification, hf.AutoImageProcessor)
    )
    with torch.no_grad():
        return model(**processor([Image.open(path) for path in photographs], return_tensors="pt")).logits


def messages():
    rows = [
        (f"{words} said the {colour} {animal}" + " again" * (number % 3), topic)
        for topic, words in TOPICS.items()
        for number, animal in enumerate(ANIMALS)
        for colour in COLOURS[:4]
    ]
    return pd.DataFrame(rows, columns=["message", "label"])


def save_text_model(folder):
    """An encoder with no output layer, as a model for fine-tuning comes."""
    import transformers as hf

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(messages()["message"]).split()))]
    torch.manual_seed(0)
    config = hf.BertConfig(vocab_size=len(words), max_position_embeddings=16, initializer_range=0.2, **_SMALL)
    hf.BertModel(config).save_pretrained(folder)
    hf.BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)
    return folder


def toy_on_messages(folder):
    messages().to_csv(folder / "messages.csv", index=False)
    return {
        "data": {"source": str(folder / "messages.csv")},
        "model": {"architecture": str(save_text_model(folder / "encoder"))},
        "recipe": {"epochs": 8, "learning_rate": 0.01},
        "reference": {"seeds": 1},
        "forget": {"classes": ["fee"]},
    }
