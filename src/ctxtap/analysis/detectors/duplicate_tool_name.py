"""`duplicate-tool-name`: two tools of one name, of which a call can mean only one."""

from collections import defaultdict
from collections.abc import Iterator

from ctxtap.analysis.block_names import some_ids
from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.context.model import Block
from ctxtap.text import clip


def detect(given: DetectorInput) -> Iterator[Finding]:
    # A tool that is defined again in a later turn replaces the first, so the turn is in the key.
    by_name: dict[tuple[int | None, str], list[Block]] = defaultdict(list)
    for block in given.capture.context.of_kind("tools"):
        for name in _callable_names(block):
            by_name[block.message, name].append(block)
    for (_, name), blocks in by_name.items():
        if len(blocks) > 1:
            ids = list(dict.fromkeys(block.id for block in blocks))
            yield Finding(
                code="duplicate-tool-name",
                message=f"{len(blocks)} tools are named “{clip(name)}”, in {some_ids(ids)}.",
                blocks=ids,
                fix="Register each tool once, and give different tools different names.",
            )


def _callable_names(block: Block) -> list[str]:
    lines = f"\n{block.text}\n"
    if "\ntype: namespace\n" in lines:
        return [f"{block.name}.{member}" for member in block.called_as]
    # A tool with no name goes by its type, which several MCP servers share.
    return [block.name] if block.name and f"\nname: {block.name}\n" in lines else []
