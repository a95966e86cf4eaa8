"""A tiny text model that has learnt a few plans by heart, under the planner's real prompt."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from egotsr_ros.judges.plan_examples import PREFIX, request

LINES = {
    "put the cup in the box": " pick up the cup; put the cup in the box\n",
    "clean up": " pick up the cup; clean up\n",
    "wave": " wave; wave; wave; wave; wave\n",
}


def write_tiny_text(folder):
    texts = [request(task) + line for task, line in LINES.items()]
    words = Tokenizer(models.BPE())
    words.pre_tokenizer, words.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    words.train_from_iterator(
        [PREFIX, *texts], trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
    tokenizer.add_tokens(["<|im_end|>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    size = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **size))
    optimizer, start = torch.optim.Adam(model.parameters(), 5e-3), len(tokenizer.encode(PREFIX))
    for _ in range(120):
        for text in texts:
            ids = torch.tensor([tokenizer.encode(PREFIX + text)])
            logits = model(ids, logits_to_keep=ids.shape[1] - start).logits[0]
            torch.nn.functional.cross_entropy(logits[:-1], ids[0, start + 1 :]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return folder
