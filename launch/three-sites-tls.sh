#!/usr/bin/env bash
# A coordinator and three sites under an agreement, over TLS on this machine's loopback:
#     launch/three-sites-tls.sh [FOLDER]
# In real use each party runs only its own lines, and keeps its key to itself.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
PATH="$(cd "${VENV:-$here/../.venv}" && pwd)/bin:$PATH"
folder="${1:-out/three-sites}"

[ -f "$folder/west.db" ] || python "$here/three_sites_data.py" "$folder"
mkdir -p "$folder/tls"
cd "$folder/tls"
rm -f {hub,north,south,west}.{key,crt} {north,south,west}.jsonl agreement.toml

for party in hub north south west; do partree keygen "$party"; done
partree agreement ../test.csv --target class --categorical elevel,car,zipcode \
    --address "${ADDRESS:-127.0.0.1:7411}"

trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
for site in north south west; do
    partree site "sqlite:///../$site.db#loans" --agreement agreement.toml --key "$site.key" \
        --audit "$site.jsonl" 2>"$site.log" &
done
partree coordinator --agreement agreement.toml --key hub.key -o model.json --report report.json
wait
