"""`duplicate-block`: the same content, sent more than once."""

from collections import defaultdict
from collections.abc import Iterator

from ctxtap.analysis.block_names import label, some_ids
from ctxtap.analysis.detectors.base import NOTABLE_TOKENS, DetectorInput, Finding
from ctxtap.context.masks import masks_in
from ctxtap.context.model import Block
from ctxtap.text import plural

# In characters. A judgement: a text this short, such as "No results.", comes twice by chance.
_TRIVIAL_LENGTH = 20


def detect(given: DetectorInput) -> Iterator[Finding]:
    """Yield a finding for each set of copies, those that take the most tokens first."""
    by_content: dict[str, list[Block]] = defaultdict(list)
    context = given.capture.context
    for block in filter(_is_worth_comparing, context.blocks):
        content = _content(block)
        # Two masks may stand for different values.
        if len(content) > _TRIVIAL_LENGTH and not any(masks_in(block, context.masks)):
            by_content[content].append(block)
    repeated = [blocks for blocks in by_content.values() if len(blocks) > 1]
    repeated.sort(key=lambda blocks: blocks[0].tokens * len(blocks), reverse=True)
    for original, *copies in repeated:
        yield _finding(original, copies)


def _is_worth_comparing(block: Block) -> bool:
    if block.kind in ("tool_call", "thinking") or block.unseen or block.maybe_unseen:
        return False
    if block.owned and all(passage.owner == "client" for passage in block.owned_passages):
        return False  # A client repeats its reminders on purpose.
    return block.kind in ("retrieved", "system") or block.tokens >= NOTABLE_TOKENS


def _content(block: Block) -> str:
    if block.kind == "media":
        return block.hash  # Its text only describes it.
    return block.text[slice(*block.content)].strip()


def _finding(original: Block, copies: list[Block]) -> Finding:
    ids = [block.id for block in copies]
    waste = plural(sum(block.tokens for block in copies), "token")
    return Finding(
        code="duplicate-block",
        message=f"{label(original)} comes again as {some_ids(ids)}, for {waste}.",
        blocks=[original.id, *ids],
        fix="Send it once.",
    )
