"""The Output element of a PMML model: the fields that a scorer returns for each row."""

from xml.etree.ElementTree import Element, SubElement

from partree.data.schema import Column, Target
from partree.export.added_columns import LEAF
from partree.tree.tree import TIE_FACTOR

_TYPES = {"text": "string", "integer": "integer", "float": "double", "boolean": "boolean"}
_NUMBER = {"optype": "continuous", "dataType": "double"}
_SHARE = {"feature": "probability"} | _NUMBER


class _Output:
    def __init__(self, columns: list[Column], target: Target) -> None:
        self.element = Element("Output")
        self._taken = {target.name, *(column.name for column in columns)}

    def add(self, name: str, attributes: dict[str, str], formula: Element | None = None) -> str:
        """Add a field, and return its name, which gets leading underscores if a column has it."""
        while name in self._taken:
            name = f"_{name}"
        field = SubElement(self.element, "OutputField", {"name": name} | attributes)
        if formula is not None:
            field.set("feature", "transformedValue")
            field.append(formula)
        return name

    def add_shares(self, target: Target) -> list[str]:
        return [self.add(f"probability_{c}", _SHARE | {"value": c}) for c in target.classes]


def type_of(target: Target) -> dict[str, str]:
    """Return the attributes that declare the target's type."""
    if target.is_numeric:
        return _NUMBER
    return {"optype": "categorical", "dataType": _TYPES[target.type]}


def tree_output(columns: list[Column], target: Target) -> Element:
    """Build a tree's Output, with the names and order that pypmml gives a model that has none."""
    output = _Output(columns, target)
    output.add(f"predicted_{target.name}", {"feature": "predictedValue"} | type_of(target))
    if target.classes:
        output.add("probability", _SHARE)  # of the predicted class
        output.add_shares(target)
    output.add(LEAF, {"feature": "entityId", "optype": "categorical", "dataType": "string"})
    return output.element


def forest_output(columns: list[Column], target: Target) -> Element:
    """Build a forest's Output.

    A formula picks the label, since scorers break ties between mean shares in their own ways. A
    formula may only read earlier fields, so the shares come first.
    """
    output, predicted = _Output(columns, target), f"predicted_{target.name}"
    if target.is_numeric:
        output.add(predicted, {"feature": "predictedValue"} | type_of(target))
        return output.element
    shares = output.add_shares(target)
    largest = output.add("probability", _NUMBER, _largest(shares))
    kind = _TYPES[target.type]
    labels = [_label(label, kind, largest) for label in target.classes]
    output.add(predicted, type_of(target), _likeliest(labels, shares, largest))
    return output.element


def _likeliest(labels: list[Element], shares: list[str], largest: str) -> Element:
    """Build the formula for the first label whose share ties with the field `largest`.

    `shares` names each label's field. Halving keeps the nesting to log2(classes).
    """
    if len(labels) == 1:
        return labels[0]
    half = len(labels) // 2
    least = _apply("*", Element("FieldRef", field=largest), _constant(repr(TIE_FACTOR), "double"))
    return _apply(
        "if",
        _apply("greaterOrEqual", _largest(shares[:half]), least),
        _likeliest(labels[:half], shares[:half], largest),
        _likeliest(labels[half:], shares[half:], largest),
    )


def _largest(names: list[str]) -> Element:
    fields = [Element("FieldRef", field=name) for name in names]
    return fields[0] if len(fields) == 1 else _apply("max", *fields)


def _apply(function: str, *arguments: Element) -> Element:
    element = Element("Apply", function=function)
    element.extend(arguments)
    return element


def _constant(text: str, kind: str) -> Element:
    element = Element("Constant", dataType=kind)
    element.text = text
    return element


def _label(label: str, kind: str, probability_field: str) -> Element:
    """Build the formula that always gives this label, whose PMML data type is `kind`."""
    if kind != "string":
        return _constant(label, kind)
    # pypmml misreads < and & in a Constant. So a string is written as the value of a single bin,
    # [0, inf), into which any class's probability falls.
    element = Element("Discretize", field=probability_field, dataType=kind)
    only_bin = SubElement(element, "DiscretizeBin", binValue=label)
    SubElement(only_bin, "Interval", closure="closedOpen", leftMargin="0")
    return element
