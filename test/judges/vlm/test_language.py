import copy
from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers
from support.scenes import picture
from support.tiny import CONTROL

from egotsr_ros.core import ModelError, Task
from egotsr_ros.judges.load import load_judge
from egotsr_ros.judges.onnx.graph import Graph
from egotsr_ros.judges.prompt import PAPER, STYLES, paper_prompt
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.vlm.adapters import apply_adapters, merged
from egotsr_ros.judges.vlm.base import Base, load_base
from egotsr_ros.judges.vlm.int8 import Int8Decoder
from egotsr_ros.judges.vlm.language import Language

TASK = Task("tidy up", ("pick the cube", "drop it"))


@pytest.fixture(scope="module")
def base(tiny_base):
    return load_base(str(tiny_base), torch.device("cpu"))


def plainly(base, style, question, images):
    """One question as its own sequence, through the whole output layer."""

    def ids(text):
        text = base.family.chat.spell(text)
        return torch.tensor(base.tokenizer.encode(text, add_special_tokens=False), dtype=torch.long)

    embed = base.language.get_input_embeddings()
    parts = [embed(ids("{start}" + style.describe(TASK) + question.pieces[0]))]
    for image, piece in zip(images, question.pieces[1:], strict=True):
        parts += [image, embed(ids(piece))]
    parts.append(embed(ids(question.lead)))
    logits = base.output(base.language(inputs_embeds=torch.cat(parts)[None]).last_hidden_state[0, -1])
    first, second = (logits[ids(label)].item() for label in question.labels)
    return first - second


@pytest.mark.parametrize("name", STYLES)
def test_packed_and_cached_answers_equal_plain_ones(base, name):
    style = STYLES[name]
    frames = torch.randn(12, 3, 64, generator=torch.Generator().manual_seed(0))
    questions = [(style.pair, (frames[index], frames[index + 1])) for index in range(11)]
    questions.insert(2, (style.finished, (frames[0],)))
    expected = [plainly(base, style, *question) for question in questions]
    language = Language(base, style)
    assert np.std(expected) > 0.01
    assert language(TASK, questions).tolist() == pytest.approx(expected, abs=1e-3)
    for _ in range(2):
        assert language.ask(TASK, questions) == pytest.approx(expected, abs=1e-3)
    assert language.ask(Task("wave"), questions) != pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", STYLES)
def test_questions_that_start_with_one_frame_share_its_tokens_and_keep_their_answers(base, name):
    style, language, fed = STYLES[name], Language(base, STYLES[name]), []
    live, *rungs = torch.randn(4, 3, 64, generator=torch.Generator().manual_seed(0))
    questions = [(style.pair, pair) for rung in rungs for pair in ((live, rung), (rung, live))]
    expected = [plainly(base, style, *question) for question in questions]
    with base.language.norm.register_forward_hook(lambda _, __, hidden: fed.append(hidden.shape[1])):
        assert language.ask(TASK, questions) == pytest.approx(expected, abs=1e-3)
        language.ask(TASK, [(question, [one.clone() for one in pair]) for question, pair in questions])
    assert fed[-1] - fed[-2] == 2 * (len(live) + len(language.spell(style.pair.pieces[0])))


def test_a_control_token_in_an_instruction_stays_text(base):
    language = Language(base, PAPER)
    plain, typed = (len(language.opening(text)[1]) for text in ("a", f"a{CONTROL[1]}"))
    assert typed - plain == len(CONTROL[1])


def test_only_the_long_prompt_holds_the_skeleton():
    assert "2. drop it" in paper_prompt(TASK, long=True)
    assert "drop it" not in paper_prompt(TASK, long=False)


def test_swapping_a_pair_swaps_its_orders(tiny_base):
    judge = load_judge(tiny_base, Runtime("cpu")).judge
    a, b = judge.encode([picture(0), picture(1)])
    answers = judge.ask(TASK, [(a, b), (b, a)], [a])
    one, other = answers.verdicts
    assert (one.forward, one.inverse) == pytest.approx((-other.inverse, -other.forward), abs=1e-4)
    assert len(answers.finished) == 1 and answers.strangeness == (0,)


@pytest.mark.parametrize("name", STYLES)
@pytest.mark.parametrize("rounded", [False, True])
def test_the_int8_graph_answers_as_torch_does_but_for_its_rounding(name, rounded, tiny_base, monkeypatch):
    config = transformers.AutoConfig.from_pretrained(tiny_base)
    config.text_config.num_key_value_heads = 2
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config).requires_grad_(False).eval()
    language = Language(Base(model, transformers.AutoTokenizer.from_pretrained(tiny_base)), STYLES[name])
    frames = torch.randn(6, 3, 64)
    questions = [
        *((language.style.pair, pair) for pair in pairwise(frames)),
        (language.style.finished, frames[:1]),
    ]
    expected = language.ask(TASK, questions)
    if not rounded:
        monkeypatch.setattr(Graph, "int8_product", lambda op, values, matrix: op("MatMul", values, matrix))
    language.decoder = Int8Decoder(language.model)
    found = language.ask(TASK, questions)
    assert found == pytest.approx(expected, abs=0.4 * np.std(expected) if rounded else 1e-3)
    assert language.ask(TASK, questions) == found != expected


def test_adapters_that_run_beside_the_weights_do_what_merged_ones_do():
    factors, values = {"lora_a.0": torch.randn(2, 5), "lora_b.0": torch.randn(3, 2)}, torch.randn(4, 5)
    beside = torch.nn.Sequential(torch.nn.Linear(5, 3))
    inside, before = copy.deepcopy(beside), beside[0].weight.clone()
    apply_adapters(beside, factors, 2, merge=False)
    apply_adapters(inside, factors, 2)
    assert torch.equal(beside[0].weight, before) and torch.allclose(merged(beside[0]), inside[0].weight)
    assert torch.allclose(beside(values), inside(values), atol=1e-4)


def test_int8_is_refused_for_a_family_that_has_no_graph(tiny):
    with pytest.raises(ModelError, match="heads and SmolVLM"):
        load_judge(tiny("qwen3_vl"), Runtime(precision="int8"))
