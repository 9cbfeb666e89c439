"""python launch/three_sites_data.py FOLDER: three SQLite databases of loans, and a test file."""

import csv
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

SITES = {"north": 30_000, "south": 15_000, "west": 5_000}


def generate(path, rows, seed):
    flags = ["-o", path, "--rows", str(rows), "--function", "2", "--seed", str(seed)]
    subprocess.run([sys.executable, "-m", "partree", "generate", *flags], check=True)


def move_into_sqlite(text, database):
    database.unlink(missing_ok=True)
    with text.open(newline="") as file, closing(sqlite3.connect(database)) as connection:
        rows = csv.reader(file)
        names = next(rows)
        columns = ", ".join(f"{name} {'TEXT' if name == 'class' else 'NUMERIC'}" for name in names)
        connection.execute(f"CREATE TABLE loans ({columns})")
        connection.executemany(f"INSERT INTO loans VALUES ({', '.join('?' * len(names))})", rows)
        connection.commit()
    text.unlink()


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
generate(folder / "test.csv", 10_000, seed=0)
for seed, (site, size) in enumerate(SITES.items(), 1):
    generate(folder / f"{site}.csv", size, seed)
    move_into_sqlite(folder / f"{site}.csv", folder / f"{site}.db")
