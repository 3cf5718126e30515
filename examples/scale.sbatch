#!/usr/bin/env bash
# Runs scale.py on four nodes. From the top of a clone that the nodes can see:
#   ./dev exec sbatch examples/scale.sbatch

#SBATCH --job-name=outspan-scale
#SBATCH --time=00:10:00

# There is one worker on each node, however many tasks you ask for. It uses all that the job has there.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2

# What does not fit this spills to disk.
#SBATCH --mem=2G

# Leave this out to compute on the CPUs.
#SBATCH --gres=gpu:1

# Without this, Slurm ends the whole job when one of its nodes fails.
#SBATCH --no-kill

set -euo pipefail

# What each node has been given.
outspan hosts --devices

# The program itself runs once, here, and needs no srun. Its outspan.connect() finds the workers, which end with it.
# Flags for them, such as --device-memory 8G, go before the two dashes.
outspan run -- python examples/scale.py
