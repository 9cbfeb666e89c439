#!/usr/bin/env bash
# The job of configs/three-sites.toml, with a command line for each process, as on separate hosts:
#     launch/three-sites.sh [FOLDER]
# To place a process, put `-host NAME` before its `-n 1`. A site's paths are its own host's.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
PATH="$(cd "${VENV:-$here/../.venv}" && pwd)/bin:$PATH"
folder="${1:-out/three-sites}"

[ -f "$folder/west.db" ] || python "$here/three_sites_data.py" "$folder"
cd "$folder"
exec mpiexec -n 1 partree coordinator --target class --categorical elevel,car,zipcode \
    --max-depth 3 --min-samples-split 50 -o model.json --report report.json \
    : -n 1 partree site 'sqlite:///north.db#loans' --name north --audit north.jsonl \
    : -n 1 partree site 'sqlite:///south.db#loans' --name south --audit south.jsonl \
    : -n 1 partree site 'sqlite:///west.db#loans' --name west --audit west.jsonl
