#!/bin/sh
# Usage: sbatch train.sbatch CONFIG, once `rfann generate CONFIG` has collected the data.
# Each task trains from different initial weights, on the same split, in its own run directory.
#SBATCH --job-name=rfann-train
#SBATCH --array=1-4
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00

set -eu
name=$(basename "$1" .yaml)
data_file=runs/$name/data.h5
run_directory=runs/$name-seed$SLURM_ARRAY_TASK_ID
set -- "$1" --dir "$run_directory" --set "train.seed=$SLURM_ARRAY_TASK_ID"

rfann split "$@" -i "$data_file" -o "$run_directory/split.h5"
rfann scale "$@" -i "$run_directory/split.h5" -o "$run_directory/scaled.h5"
rfann train "$@" -i "$run_directory/scaled.h5" -o "$run_directory/model.h5"
rfann test "$@" -i "$run_directory/model.h5" -i "$run_directory/split.h5" -o "$run_directory/test.h5"
