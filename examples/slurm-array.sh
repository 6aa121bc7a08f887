#!/bin/bash
# Runs one shard of a Speckless job in each task of an array. The same command again finishes whatever is missing.
#   sbatch slurm-array.sh simulate --setup paper --phantoms 2000 -o data
#   sbatch slurm-array.sh despeckle scans -o clean
#SBATCH --job-name=speckless
#SBATCH --array=0-7
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=4:00:00
#SBATCH --requeue
set -euo pipefail

# To rerun some tasks alone, with --array=2,5, export SHARDS as the size of the first array.
exec speckless "$@" --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
