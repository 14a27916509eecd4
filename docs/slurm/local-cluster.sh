#!/bin/bash
# Starts a single-node Slurm on the loopback address, runs a command that can
# submit jobs to it, and stops it again:
#
#   docs/slurm/local-cluster.sh sbatch --wait --array=1-2 docs/slurm/study.sbatch obstacle --vary mesh.size=0.2,0.1
#
# It needs Debian's munge, slurmctld, slurmd and slurm-client, and root. All of
# its state is in a temporary folder, and it touches no installed configuration.
set -euo pipefail

# The daemons listen on the address of the machine's own name.
node=$(hostname -s)
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }')
if [[ $address != 127.* ]]; then
	echo "$(hostname) is $address, not a loopback address: give it 127.0.1.1 in /etc/hosts" >&2
	exit 1
fi

state=$(mktemp -d)
daemons=()
stop() {
	for ((k = ${#daemons[@]} - 1; k >= 0; k--)); do
		kill "${daemons[k]}" 2>/dev/null && wait "${daemons[k]}" || true
	done
	rm -rf "$state"
}
trap stop EXIT
trap 'exit 130' INT TERM

await() {
	for _ in $(seq 100); do
		"$@" && return
		sleep 0.2
	done
	echo "the cluster did not start" >&2
	tail -n 20 "$state"/*.log >&2
	exit 1
}

chmod 755 "$state"
mkdir "$state/controller" "$state/node"
mungekey --create --keyfile "$state/munge.key"
munged --foreground --key-file "$state/munge.key" --socket "$state/munge.socket" \
	--pid-file "$state/munge.pid" --seed-file "$state/munge.seed" 2>"$state/munge.log" &
daemons+=($!)
await test -S "$state/munge.socket"

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$node($address)
SlurmctldPort=${PORT:-16817}
SlurmdPort=$((${PORT:-16817} + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=$address CPUs=$(nproc)
PartitionName=local Nodes=ALL Default=YES State=UP
CONF

for daemon in slurmctld slurmd; do
	"$daemon" -D >"$state/$daemon.log" 2>&1 &
	daemons+=($!)
done
idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
await idle

"$@"
