"""What is said of an ablation."""

from ctxtap.experiments.ablate import AblateResult
from ctxtap.text import plural
from ctxtap.views.document import Document, Rates
from ctxtap.views.documents.run_parts import (
    ending,
    points,
    provenance,
    rate_of,
    remarks_on_arms,
    unit_list,
    usual_reply,
)


def ablate_document(result: AblateResult) -> Document:
    changes = {effect.arm: points(-effect.drop) for effect in result.effects}
    rows = []
    for arm in result.arms:
        removed = ""
        if len(arm.units) == 1:
            (unit,) = arm.units
            removed = unit.name or unit.text
            if unit.origin:
                removed = f"{unit.origin} {removed}"
        rows.append(rate_of(arm, changes.get(arm.label, ""), removed, usual_reply(arm)))
    elements = [
        *unit_list("It fails less without", result.helps),
        *unit_list("It fails more without", result.harms),
        Rates("", "variant", rows, [">points", "passage", "usual reply"]),
        *remarks_on_arms(result.arms),
        *ending(result),
    ]
    return Document("ablate", "done", "", _summary(result), elements, provenance(result))


def _summary(result: AblateResult) -> str:
    mattering = len(result.helps) + len(result.harms)
    if mattering:
        return f"Removing one passage at a time, {plural(mattering, 'passage')} made a difference."
    return (
        "No single removal is shown to matter. `ctxtap bisect` also finds causes of several parts."
    )
