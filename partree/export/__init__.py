"""A tree in other forms: one file for each format, and `formats.py` to choose among them.

The formats for people (text, rules, segments, DOT, SVG, HTML) share `conditions.py`, which words a
branch, and `outline.py`, which words a node. The formats for programs (SQL, PMML, ONNX) share
`logic.py`.
"""
