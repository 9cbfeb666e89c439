#!/usr/bin/env bash
# A whole sweep inside one allocation. Ask for as many tasks as its largest run has ranks:
#     sbatch --ntasks=256 launch/slurm.sbatch configs/strong-scaling-cluster.toml out/strong
# If the time runs out, submit the same again, and it resumes.
#SBATCH --job-name=partree
#SBATCH --ntasks=16
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
#SBATCH --exclusive
set -euo pipefail

# Load the cluster's MPI module here, if partree was installed without an MPI of its own.
export PATH="${VENV:-$SLURM_SUBMIT_DIR/.venv}/bin:$PATH"

# MPICH and its relatives start with pmi2, and Open MPI with pmix: see srun --mpi=list.
partree experiment "$1" -o "$2" --launcher "srun --mpi=${PMI:-pmi2} --kill-on-bad-exit"
