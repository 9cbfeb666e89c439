#!/usr/bin/env bash
# A sweep on this machine, or on those of a hostfile:
#     launch/workstation.sh configs/strong-scaling.toml out/strong [HOSTFILE]
set -euo pipefail
venv="${VENV:-$(dirname "$0")/../.venv}"
export PATH="$venv/bin:$PATH"

launcher=(mpiexec)
# MPICH and Open MPI both know -machinefile. Every host needs the same paths and a login by key.
[ $# -gt 2 ] && launcher+=(-machinefile "$3")
exec partree experiment "$1" -o "$2" --launcher "$(printf '%q ' "${launcher[@]}")"
