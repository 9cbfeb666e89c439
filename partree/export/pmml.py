"""A PMML 4.4 TreeModel, in which a row takes the first child whose predicate holds.

A forest is a MiningModel that averages one TreeModel for each tree.
"""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partree.data.schema import Column, Schema
from partree.errors import InputError
from partree.export.logic import (
    Among,
    Choice,
    Compare,
    Joined,
    Logic,
    Missing,
    Test,
    input_columns,
    logic_of,
    tested_columns,
)
from partree.export.marks import Marks
from partree.export.pmml_outputs import forest_output, tree_output, type_of
from partree.tree.tree import Tree, likeliest
from partree.version import VERSION

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_OPERATORS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FITS_AN_ARRAY = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')  # readers differ over escapes and spaces


def pmml_lines(trees: Sequence[Tree], schema: Schema, marks: Marks) -> Iterator[str]:
    columns = input_columns(trees, schema)
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    SubElement(SubElement(root, "Header"), "Application", name="partree", version=VERSION)
    root.append(_data_dictionary(columns, schema, marks))
    if len(trees) == 1:
        root.append(_tree_model(trees[0], columns, schema, tree_output(columns, schema.target)))
        yield f"{_DECLARATION}\n{_text(root)}"
        return
    model = _model("MiningModel", columns, schema)
    model.append(forest_output(columns, schema.target))
    SubElement(SubElement(model, "Segmentation", multipleModelMethod="average"), "Segment")
    root.append(model)
    # The trees take the empty segment's place one at a time, so that only one is in memory.
    head, tail = _text(root).split("\n   <Segment />\n")
    if any(_NOT_IN_XML.search(word) for column in columns for word in column.categories):
        for _ in _segments(trees, schema):  # refuse such a category before anything is written
            pass
    yield f"{_DECLARATION}\n{head}"
    yield from _segments(trees, schema)
    yield tail


def _segments(trees: Sequence[Tree], schema: Schema) -> Iterator[str]:
    """Yield a forest's Segment elements as text, one for each tree."""
    for number, tree in enumerate(trees):
        segment = Element("Segment", id=str(number))
        segment.extend([Element("True"), _tree_model(tree, tested_columns([tree], schema), schema)])
        yield _text(segment, level=3)


def _text(element: Element, level: int = 0) -> str:
    """Write an element as XML, indented to start at `level`."""
    indent(element, " ", level)
    text = tostring(element, "unicode")
    if found := _NOT_IN_XML.search(text):
        raise InputError(f"PMML cannot hold the character {found[0]!r} of a name or a category")
    return " " * level + text


def _data_dictionary(columns: list[Column], schema: Schema, marks: Marks) -> Element:
    fields, target = Element("DataDictionary"), schema.target
    for column in columns:
        optype, kind = (
            ("categorical", "string") if column.is_categorical else ("continuous", "double")
        )
        field = SubElement(fields, "DataField", name=column.name, optype=optype, dataType=kind)
        for mark in _missing_values(column, marks):
            SubElement(field, "Value", value=mark, property="missing")
    labels = SubElement(fields, "DataField", {"name": target.name} | type_of(target))
    for label in target.classes:
        SubElement(labels, "Value", value=label)
    return fields


def _model(tag: str, columns: list[Column], schema: Schema) -> Element:
    """Start a model's element, with the MiningSchema that names its inputs and its target."""
    model = Element(
        tag, functionName="regression" if schema.target.is_numeric else "classification"
    )
    mining = SubElement(model, "MiningSchema")
    for column in columns:
        SubElement(mining, "MiningField", name=column.name)
    SubElement(mining, "MiningField", name=schema.target.name, usageType="target")
    return model


def _tree_model(
    tree: Tree, columns: list[Column], schema: Schema, output: Element | None = None
) -> Element:
    logic, model = logic_of(tree, schema, "pmml"), _model("TreeModel", columns, schema)
    model.set("missingValueStrategy", "none")
    if output is not None:
        model.append(output)
    model.append(_node(None, logic.choice, logic, schema))
    return model


def _missing_values(column: Column, marks: Marks) -> list[str]:
    if column.is_categorical:
        return sorted(set(marks.words).difference(column.categories))
    return [repr(value).replace("inf", "INF") for value in marks.values(column)]


def _node(test: Test | None, choice: Choice, logic: Logic, schema: Schema) -> Element:
    """Translate a choice into a Node that is entered if `test` holds, or always if that is None."""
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
