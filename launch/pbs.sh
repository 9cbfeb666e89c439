#!/usr/bin/env bash
# A whole sweep inside one allocation. Ask for as many processes as its largest run has ranks:
#     qsub -v CONFIG=configs/strong-scaling-cluster.toml,OUT=out/strong launch/pbs.sh
# If the time runs out, submit the same again, and it resumes.
#PBS -N partree
#PBS -l select=16:ncpus=16:mpiprocs=16
#PBS -l place=scatter:excl
#PBS -l walltime=04:00:00
#PBS -j oe
set -euo pipefail
cd "$PBS_O_WORKDIR"

# Load the cluster's MPI module here, if partree was installed without an MPI of its own.
export PATH="${VENV:-$PWD/.venv}/bin:$PATH"

partree experiment "$CONFIG" -o "$OUT" --launcher "mpiexec -machinefile $PBS_NODEFILE"
