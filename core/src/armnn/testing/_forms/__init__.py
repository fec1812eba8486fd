"""The forms from which cases are derived: for each operator, its operands and values to try."""

from armnn.testing._forms import elements, layers, moves, recurrent, selections, transformers

FORMS = tuple(
    part
    for module in (layers, elements, moves, transformers, recurrent, selections)
    for form in module.forms()
    for part in form.by_label()
)
