#!/bin/sh
# Run a command beside a private one-node Slurm, in a network namespace that has only loopback.
# As root, with slurmctld, slurmd, slurm-client, munge and iproute2 installed:
#   tests/cluster/one_node_slurm.sh pytest tests/cluster/test_cluster.py -k slurm
set -eu
[ -n "${RFANN_SLURM:-}" ] || RFANN_SLURM=1 exec unshare -n "$0" "$@"

ip link set lo up
ip addr add 127.0.0.2/8 dev lo
D=$(mktemp -d) H=$(hostname -s)
chmod 755 "$D"
mkdir "$D/state" "$D/spool"
export SLURM_CONF="$D/slurm.conf"
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$H(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$D/munge.sock
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool
SlurmctldPidFile=$D/ctld.pid
SlurmdPidFile=$D/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName=$H NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
END

daemons=
trap 'scancel --partition debug || :; sleep 1; kill $daemons || :; wait; rm -rf "$D"' EXIT
start() { "$@" >> "$D/log" 2>&1 & daemons="$daemons $!"; }
mungekey --keyfile "$D/munge.key"
start munged -F --key-file "$D/munge.key" --socket "$D/munge.sock" \
    --pid-file "$D/munge.pid" --seed-file "$D/munge.seed"
sleep 1
start slurmctld -D
start slurmd -D
timeout 30 sh -c 'until sinfo -h -o %t | grep -q idle; do sleep 0.5; done' || { cat "$D/log"; exit 1; }
"$@"
