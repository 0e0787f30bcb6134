"""Monte Carlo roll-outs: what each prefix of a sampled text is worth.

The roll-outs branch off while the text is being written, and go on beside it in the same batch. So no prefix
is read twice, and all prefixes and roll-outs take as many steps as one text.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.decoding.loop import Choice, decode, rows_at_once
from qdgan.models.generator import Generator

Reward = Callable[[Batch], Tensor]  # of each whole text
MOST_CUTS = 64  # bounds memory; the rest of a text is one block


@torch.no_grad()
def roll_out(
    generator: Generator,
    blanks: Batch,
    reward: Reward,
    rollouts: int,
    block: int,
    reach: int,
    longest: int | None = None,
) -> tuple[Batch, Tensor]:
    """A sample for each row of `blanks`, and its value up to the end of each block: [texts, blocks].

    A prefix's value is the mean reward of `rollouts` texts that complete it. A whole text's is its own.
    The block that holds token number `reach` runs to the end of the text.
    """
    cuts = min(MOST_CUTS, (min(reach, longest or generator.shape.longest) - 1) // block)
    size = max(1, 2 * rows_at_once(generator) // (1 + cuts * rollouts))
    parts = [
        _roll_out(
            generator, blanks.select(slice(first, first + size)), reward, rollouts, block, cuts, longest
        )
        for first in range(0, len(blanks.tokens), size)
    ]
    texts = Batch.join([texts for texts, _ in parts])
    return texts, torch.cat([values for _, values in parts])[:, : -(-texts.tokens.size(1) // block)]


def _roll_out(
    generator: Generator,
    blanks: Batch,
    reward: Reward,
    rollouts: int,
    block: int,
    cuts: int,
    longest: int | None,
) -> tuple[Batch, Tensor]:
    count = len(blanks.tokens)
    # The samples are texts 0 to count - 1. These are the others: [cuts, samples, roll-outs].
    places = count + torch.arange(cuts * count * rollouts, device=generator.device).view(
        cuts, count, rollouts
    )

    def choose(features: Tensor, texts: Tensor, written: Tensor) -> Choice:
        branches, step = None, written.size(1)
        if 0 < step <= cuts * block and step % block == 0:
            samples = (texts < count).nonzero()[:, 0]
            rows = torch.cat([torch.arange(len(texts)).to(texts), samples.repeat_interleave(rollouts)])
            branches = rows, torch.cat([texts, places[step // block - 1, texts[samples]].flatten()])
            features = features.index_select(0, rows)
        return Choice(
            *generator.output.draw(features, torch.rand(len(features), device=texts.device)), branches
        )

    texts, _ = decode(generator, blanks, choose, places.numel(), longest)
    written = texts.mask[:, 0]
    rewards = torch.zeros(len(written), device=written.device)
    rewards[written] = reward(texts.select(written))
    own = rewards[:count, None]
    values = rewards[places].mean(2).T.where(written[places[:, :, 0]].T, own)
    return texts.select(slice(count)), torch.cat([values, own], dim=1)


def by_token(of_blocks: Tensor, texts: Batch, block: int) -> Tensor:
    """Each token gets its block's figure, and padding 0."""
    blocks = torch.arange(texts.mask.size(1), device=of_blocks.device) // block
    return of_blocks[:, blocks.clamp(max=of_blocks.size(1) - 1)] * texts.mask
