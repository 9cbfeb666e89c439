#!/usr/bin/env bash
# Train on every core of this machine:  launch/workstation.sh data.csv --target class
set -euo pipefail
exec "${PARTREE:-partree}" train -n "${RANKS:-$(getconf _NPROCESSORS_ONLN)}" "$@"
