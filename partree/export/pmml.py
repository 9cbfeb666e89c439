"""A PMML 4.4 TreeModel, in which a row takes the first child whose predicate holds."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partree.data.schema import Column, Schema, Target
from partree.errors import InputError
from partree.export.added_columns import LEAF
from partree.export.logic import Among, Choice, Compare, Joined, Logic, Missing, Test, logic_of
from partree.export.marks import Marks
from partree.tree.tree import Tree, likeliest
from partree.version import VERSION

_OPERATORS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_TYPES = {"text": "string", "integer": "integer", "float": "double", "boolean": "boolean"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FITS_AN_ARRAY = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')  # readers differ over escapes and spaces


def pmml_lines(tree: Tree, schema: Schema, marks: Marks) -> Iterator[str]:
    logic, target = logic_of(tree, schema, "pmml"), schema.target
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    SubElement(SubElement(root, "Header"), "Application", name="partree", version=VERSION)
    fields = SubElement(root, "DataDictionary")
    function = "regression" if target.is_numeric else "classification"
    model = SubElement(root, "TreeModel", functionName=function, missingValueStrategy="none")
    mining = SubElement(model, "MiningSchema")
    for column in logic.columns:
        optype, kind = (
            ("categorical", "string") if column.is_categorical else ("continuous", "double")
        )
        field = SubElement(fields, "DataField", name=column.name, optype=optype, dataType=kind)
        for mark in _missing_values(column, marks):
            SubElement(field, "Value", value=mark, property="missing")
        SubElement(mining, "MiningField", name=column.name)
    optype, kind = (
        ("continuous", "double") if target.is_numeric else ("categorical", _TYPES[target.type])
    )
    labels = SubElement(fields, "DataField", name=target.name, optype=optype, dataType=kind)
    for label in target.classes:
        SubElement(labels, "Value", value=label)
    SubElement(mining, "MiningField", name=target.name, usageType="target")
    model.append(_output(logic, target, optype, kind))
    model.append(_node(None, logic.choice, logic, schema))
    indent(root, " ")
    text = tostring(root, "unicode")
    if found := _NOT_IN_XML.search(text):
        raise InputError(f"PMML cannot hold the character {found[0]!r} of a name or a category")
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield text


def _output(logic: Logic, target: Target, optype: str, kind: str) -> Element:
    """The names and their order are those that pypmml makes up for a model with no Output."""
    predicted = {"feature": "predictedValue", "optype": optype, "dataType": kind}
    share = {"feature": "probability", "optype": "continuous", "dataType": "double"}
    fields = {f"predicted_{target.name}": predicted}
    if target.classes:
        fields["probability"] = share  # of the predicted class
        fields |= {f"probability_{label}": share | {"value": label} for label in target.classes}
    fields[LEAF] = {"feature": "entityId", "optype": "categorical", "dataType": "string"}
    output, taken = Element("Output"), {target.name, *(column.name for column in logic.columns)}
    for name, attributes in fields.items():
        while name in taken:
            name = f"_{name}"
        SubElement(output, "OutputField", {"name": name} | attributes)
    return output


def _missing_values(column: Column, marks: Marks) -> list[str]:
    if column.is_categorical:
        return sorted(set(marks.words).difference(column.categories))
    return [repr(value).replace("inf", "INF") for value in marks.values(column)]


def _node(test: Test | None, choice: Choice, logic: Logic, schema: Schema) -> Element:
    node, classes = Element("Node"), schema.target.classes
    node.append(Element("True") if test is None else _predicate(test))
    if choice.cases:
        cases = [*choice.cases, (None, Choice([], choice.otherwise))]
        node.extend([_node(own, then, logic, schema) for own, then in cases])
        return node
    counts = logic.counts[choice.otherwise]
    score = (
        classes[likeliest(counts)] if classes else repr(logic.predictions[choice.otherwise].as_py())
    )
    node.attrib = {"id": str(choice.otherwise), "score": score, "recordCount": str(counts.sum())}
    for label, count in zip(classes, counts.tolist(), strict=False):
        SubElement(node, "ScoreDistribution", value=label, recordCount=str(count))
    return node


def _predicate(test: Test) -> Element:
    if isinstance(test, Joined):
        return _compound(test.operator, list(map(_predicate, test.tests)))
    if isinstance(test, Compare):
        return _simple(test, _OPERATORS[test.operator], value=repr(test.value))
    if isinstance(test, Missing):
        return _simple(test, "isMissing" if test.is_missing else "isNotMissing")
    if len(test.words) == 1 or not all(map(_FITS_AN_ARRAY.fullmatch, test.words)):
        joint, operator = ("or", "equal") if test.is_inside else ("and", "notEqual")
        return _compound(joint, [_simple(test, operator, value=word) for word in test.words])
    operator = "isIn" if test.is_inside else "isNotIn"
    element = Element("SimpleSetPredicate", field=test.column.name, booleanOperator=operator)
    SubElement(element, "Array", type="string").text = " ".join(f'"{w}"' for w in test.words)
    return element


def _simple(test: Compare | Among | Missing, operator: str, **value: str) -> Element:
    return Element("SimplePredicate", {"field": test.column.name, "operator": operator} | value)


def _compound(operator: str, parts: list[Element]) -> Element:
    if len(parts) < 2:
        return parts[0] if parts else Element("False")
    element = Element("CompoundPredicate", booleanOperator=operator)
    element.extend(parts)
    return element
