# Use with: peakdriver run --profile config/slurm
# Each rule asks for memory and time by the size of its inputs, and for twice as much on a retry.
executor: slurm
jobs: 100
retries: 2
keep-going: true
latency-wait: 60
local-cores: 2
# Steps take seconds to minutes, and the plugin would wait 40 s before looking at each.
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
# Works with or without Slurm's accounting database, if its MinJobAge is at least 15 s.
slurm-status-command: squeue
# Without slurm_account, the plugin calls sacct to guess one, so sacct must then be installed.
# If your cluster needs an account or a partition, set these:
# default-resources:
#   slurm_account: my_lab
#   slurm_partition: short
