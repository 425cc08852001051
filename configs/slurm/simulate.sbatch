#!/bin/sh
# Usage: sbatch simulate.sbatch CONFIG. Each task simulates one shard, in a common run directory.
#SBATCH --job-name=rfann-simulate
#SBATCH --array=1-8
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00

exec rfann generate "$1" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
