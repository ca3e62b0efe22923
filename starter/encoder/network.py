"""The encoder as it is trained: the base model's layers, with an exit after every fourth."""

from functools import cache

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from starter import CACHE
from starter.encoder.vocabulary import Vocabulary, pruned_vocabulary
from starter.labels import OUTPUTS

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EXITS = (4, 8, 12)


class EncoderNetwork(nn.Module):
    """An exit gives each piece its logits. A post's are a soft maximum of those, so harmless
    words do not drown an abusive one, and the pieces' own logits are the evidence."""

    def __init__(self) -> None:
        super().__init__()
        no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        # On a CPU, the fused attention takes several times as long to differentiate.
        self.body = AutoModel.from_pretrained(
            BASE, add_pooling_layer=False, attn_implementation="eager", **no_dropout
        )
        # Rounded as they will be shipped, so that training allows for the error. Frozen, so that
        # the languages with little training stay in line with the others.
        levels, steps = four_bit(vocabulary().vectors)
        self.body.set_input_embeddings(
            nn.Embedding.from_pretrained((levels - 7.5) * steps[:, None])
        )
        width = self.body.config.hidden_size
        self.exits = nn.ModuleList(nn.Linear(width, len(OUTPUTS)) for _ in EXITS)
        for head in self.exits:
            nn.init.zeros_(head.weight)
            nn.init.constant_(head.bias, -2.0)

    def forward(self, pieces: list[list[int]]) -> Tensor:
        """Logits as exits x posts x outputs."""
        ids = nn.utils.rnn.pad_sequence([torch.tensor(post) for post in pieces], batch_first=True)
        lengths, places = torch.tensor([[len(post)] for post in pieces]), torch.arange(ids.shape[1])
        states = self.body(ids, places < lengths, output_hidden_states=True).hidden_states
        with torch.autocast("cpu", enabled=False):
            heads = zip(self.exits, EXITS, strict=True)
            logits = torch.stack([head(states[depth].float()) for head, depth in heads])
        is_special = (places == 0) | (places >= lengths - 1)
        return logits.masked_fill(is_special[..., None], -1e4).logsumexp(2) - (lengths - 2).log()


@cache
def vocabulary() -> Vocabulary:
    file = CACHE / "vocabulary.pt"
    if not file.exists():
        CACHE.mkdir(exist_ok=True)
        tokenizer = AutoTokenizer.from_pretrained(BASE).backend_tokenizer
        vectors = AutoModel.from_pretrained(BASE).get_input_embeddings().weight.detach()
        torch.save(vars(pruned_vocabulary(tokenizer, vectors)), file)
    return Vocabulary(**torch.load(file, weights_only=True))


def four_bit(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Each vector as levels from 0 to 15 about zero, and the step between its levels."""
    steps = 0.36 * vectors.square().mean(dim=1).sqrt()  # about the least error for a bell curve
    return (vectors / steps[:, None] + 7.5).round().clip(0, 15), steps
