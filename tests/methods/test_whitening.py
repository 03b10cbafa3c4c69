import numpy as np
import pytest
import torch
import transformers

from unlearn_core.methods.whitening import WhitenedDescent, common_directions
from unlearn_core.models.language.encoding import Encoded
from unlearn_core.models.language.network import LanguageModel

SMALL = {"vocab_size": 40, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
CONFIGS = {
    "transposed weights": transformers.GPT2Config(**SMALL, bos_token_id=0, eos_token_id=0),
    "gated layers": transformers.LlamaConfig(**SMALL, intermediate_size=24),
    "flattened inputs": transformers.OPTConfig(**SMALL, ffn_dim=24, word_embed_proj_dim=16),
}


def test_the_directions_invert_the_second_moment_as_float64_does():
    torch.manual_seed(0)
    rotation = torch.linalg.qr(torch.randn(12, 12)).Q
    rows = torch.randn(500, 12) * torch.tensor([40, 20, 9, 5, 3, 1, *[0.05] * 6]) @ rotation

    common = common_directions(rows)

    values, vectors = np.linalg.eigh((rows.double().T @ rows.double()).numpy())
    expected = vectors @ np.diag(np.minimum(1, values[6] / values)) @ vectors.T
    assert np.abs((torch.eye(12) - common @ common.T).numpy() - expected).max() < 1e-3


@pytest.mark.parametrize("rows", [torch.zeros(5, 8), torch.ones(5, 8), torch.ones(1, 8)])
def test_inputs_with_no_spread_give_finite_directions(rows):
    assert common_directions(rows).isfinite().all()


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_step_changes_other_text_less_than_adam_does_for_the_same_forgetting(kind):
    def changed(whitened):
        torch.manual_seed(0)
        inner = transformers.AutoModelForCausalLM.from_config(CONFIGS[kind]).eval()
        model = LanguageModel(inner, bf16=False, micro_batch=8, checkpointing=False)
        # Retained text has few of the tokens, so it has directions of its own.
        retained, forgotten = torch.randint(2, 6, (24, 12)), torch.randint(2, 40, (1, 12))
        descent = WhitenedDescent(model, [Encoded(each, 1) for each in retained[:16].tolist()], 0)

        def outputs(tokens):
            return model(tokens, torch.ones_like(tokens, dtype=torch.bool)).log_softmax(1)

        def loss():
            return -outputs(forgotten).gather(1, forgotten[0, 1:, None]).mean()

        others, before = outputs(retained[16:]).detach(), loss()
        (-before).backward()
        descent.step(1e-5) if whitened else torch.optim.Adam(descent.weights, 1e-5).step()
        return (loss() - before).item(), (outputs(retained[16:]) - others).abs().mean().item()

    (rise, harm), (adam_rise, adam_harm) = changed(whitened=True), changed(whitened=False)
    assert rise > 0
    assert harm / rise < 0.7 * adam_harm / adam_rise
