"""From results.jsonl to one page, with its figures and tables as files.

`study.py` groups the runs. `timing.py`, `traffic.py` and their like each turn the groups into
*exhibits* (`exhibits.py`), which `drawing.py` draws and `page.py` puts on the page.
"""
