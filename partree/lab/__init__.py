"""The scaling lab: sweeps of training runs, formulas for their traffic, and reports on them.

A *sweep* is a config file whose lists multiply out into *cases* (`config.py`). `driver.py` launches
each case a few times, and each of those *repeats* is a *run*, which the ranks do in `trial.py`. A
run's *record* is a line of results.jsonl (`records.py`), from which `report/` makes a page.
"""
