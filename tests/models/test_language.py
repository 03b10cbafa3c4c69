import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.texts import DISTILGPT2, PAIRS, STORIES
from unlearn_core.data.text.corpus import Text
from unlearn_core.errors import InputError
from unlearn_core.models.devices import CPU
from unlearn_core.models.language.encoding import Encoded, examples_of
from unlearn_core.models.language.inference import Answering, continued, read
from unlearn_core.models.language.loading import Loader
from unlearn_core.models.language.memory import Size, check_memory
from unlearn_core.models.modes import trainable, working_copy
from unlearn_core.spec.language import LanguageSpec

TEXTS = [
    Text("", "Who?", "The otter, who wore a red hat to the mill."),
    Text("", PAIRS[1]["question"], "Green"),
    Text("", "", STORIES[0], "document"),
    Text("", "Où est le café, 東京?", "Là."),
    Text("", "The heron wore", " a hat", "prompt"),
]


def loaded(name, max_tokens=100, **settings):
    loader = Loader(LanguageSpec(model=name, **settings), max_tokens)
    return loader.load(name, 0, CPU), loader.codec


def batch_of(codec, texts=TEXTS):
    return next(examples_of(codec.encode(texts), CPU).batches(100))


@pytest.mark.parametrize("name", [DISTILGPT2, "llama"])
def test_batched_losses_and_generations_equal_single_ones(name, tiny_llama):
    model, codec = loaded(tiny_llama if name == "llama" else name, micro_batch=3)
    model.double()
    encoded = codec.encode(TEXTS)
    with torch.no_grad():
        batched = Answering().losses(model, batch_of(codec))
        for each, loss, reading in zip(encoded, batched, read(model, encoded), strict=True):
            tokens = torch.tensor(each.tokens)
            log_p = model.inner(tokens[None]).logits[0].log_softmax(1)
            plain = [-float(log_p[at - 1, tokens[at]]) for at in range(each.start, len(tokens))]
            assert reading.losses == pytest.approx(plain, abs=1e-4)
            assert float(loss) == pytest.approx(sum(plain) / len(plain), abs=1e-6)

        prompts = [each.tokens[: each.start + 1] for each in encoded]
        answers = continued(model, codec, prompts, 4)
        for tokens, answer in zip(prompts, answers, strict=True):
            for _ in range(4):
                if (best := int(model.inner(torch.tensor([tokens])).logits[0, -1].argmax())) in codec.stops:
                    break
                tokens = [*tokens, best]
            assert answer.tokens == tokens
    said = [answer for answer in answers if len(answer.tokens) > answer.start]
    changed = [Encoded([*each.tokens[:-1], each.tokens[-1] - 1], each.start) for each in said]
    assert [each.is_exact for each in read(model, said + changed)] == [True] * len(said) + [False] * len(said)


@pytest.mark.parametrize("rank", [0, 2])
def test_accumulation_and_checkpointing_leave_the_gradient_as_it_is(tiny_llama, rank):
    def gradient(**settings):
        model, codec = loaded(tiny_llama, lora_rank=rank, **settings)
        model, kept = working_copy(model).double(), []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()) or x, lambda x: x):
            loss = Answering().losses(model, batch_of(codec)).square().mean()
        return torch.autograd.grad(loss, list(trainable(model).values())), sum(kept)

    plain, all_kept = gradient()
    for settings in ({"micro_batch": 2}, {"checkpointing": True}, {"micro_batch": 1, "checkpointing": True}):
        found, kept = gradient(**settings)
        torch.testing.assert_close(found, plain, atol=1e-5, rtol=1e-5)  # Llama's norms work in float32
        assert kept < all_kept / 2


def test_bf16_trains_float32_weights_over_frozen_bf16_ones(tiny_llama):
    (plain, codec), (model, _) = loaded(tiny_llama), loaded(tiny_llama, precision="bf16", lora_rank=2)
    assert {(weight.requires_grad, weight.dtype) for weight in model.parameters()} == {
        (True, torch.float32),
        (False, torch.bfloat16),
    }
    found, exact = (Answering().losses(each, batch_of(codec)) for each in (model, plain))
    torch.testing.assert_close(found, exact, atol=0.1, rtol=0)
    assert not torch.equal(found, exact)


def test_the_loss_covers_the_answer_in_the_chat_template_or_without(tiny_llama):
    def halves(**settings):
        codec = Loader(LanguageSpec(model=tiny_llama, **settings), 100).codec
        ((tokens, start, _),) = codec.encode([Text("", "Who?", "Me")])
        return [codec.tokenizer.decode(part) for part in (tokens[:start], tokens[start:])], codec.stops

    assert halves(system="Hi") == (["<system>Hi<|end|>\n<user>Who?<|end|>\n<assistant>", "Me<|end|>"], [1, 2])
    assert halves(chat_template=False) == (["<s>Question: Who?\nAnswer:", " Me</s>"], [1])


def test_text_that_spells_a_control_token_stays_text(tiny_llama):
    codec = Loader(LanguageSpec(model=tiny_llama, chat_template=False), 100).codec
    ((tokens, start, _),) = codec.encode([Text("", "</s>?", "東京 <|end|>")])
    assert min(tokens[1:-1]) > 2
    assert "".join(codec.spelled(tokens[start:])).replace("\u2060", "") == " 東京 <|end|>"


def test_a_pair_is_cut_and_a_document_is_split(tiny_llama):
    codec, story = Loader(LanguageSpec(model=tiny_llama), 16).codec, " ".join(STORIES)
    cut = codec.encode([Text("", story, "red"), Text("", story, story)])
    assert [(len(each.tokens), each.is_cut) for each in cut] == [(16, True)] * 2
    assert (codec.decode(cut[0].tokens[cut[0].start :]), cut[1].start) == ("red", 8)
    pieces = codec.pieces([Text("", "", story, "document")])
    assert max(len(each.tokens) for each in pieces) == 16
    assert codec.decode([token for each in pieces for token in each.tokens[each.start :]]) == story


def test_no_code_of_a_model_is_run(tiny_llama, tmp_path):
    folder, mark = Path(shutil.copytree(tiny_llama, tmp_path / "model")), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w')", encoding="utf-8")
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (folder / "config.json").write_text(json.dumps({**config, **own}), encoding="utf-8")
    with pytest.raises(InputError, match="needs code of its own"):
        loaded(str(folder))

    class Trap:
        def __reduce__(self):
            return Path.touch, (mark,)

    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="could run code"):
        loaded(str(folder))
    assert not mark.exists()


def test_a_model_that_is_no_whole_causal_one_is_refused(tiny_llama, tmp_path):
    from transformers import AutoModel, BertConfig, BertLMHeadModel, T5Config

    shape = {"vocab_size": 400, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    BertLMHeadModel(BertConfig(**shape, initializer_range=0.2)).save_pretrained(tmp_path / "reads ahead")
    T5Config().save_pretrained(tmp_path / "not a causal")
    AutoModel.from_pretrained(tiny_llama).save_pretrained(tmp_path / "lacks weights")
    for words in ("reads ahead", "not a causal", "lacks weights"):
        with pytest.raises(InputError, match=f"{words} .*{words}"):
            loaded(str(tmp_path / words), tokenizer=tiny_llama)


def test_the_memory_check_says_what_to_change():
    llama_7b, spec, gigabyte = Size(0, 6_740_000_000, 32, 4096, 32_000), LanguageSpec(model="any"), 2**30
    with pytest.raises(InputError, match=r"Set language.lora_rank = 16 and language.precision = 'bf16', which needs"):
        check_memory(llama_7b, spec, 512, 80 * gigabyte, "the card")
    with pytest.raises(InputError, match=r"the card has 8 GB\. Even LoRA"):
        check_memory(llama_7b, spec, 512, 8 * gigabyte, "the card")
    advised = LanguageSpec(model="any", lora_rank=16, precision="bf16")
    check_memory(llama_7b._replace(frozen=6_740_000_000, trained=40_000_000), advised, 512, 80 * gigabyte, "the card")
