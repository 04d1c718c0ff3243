#!/bin/sh
# Runs a script on the host, at most once. A kubelet may start a pod's container again, most of all after a reboot.
# Usage: once.sh BOOT_ID MARKER SCRIPT
set -eu
if [ "$(cat /proc/sys/kernel/random/boot_id)" != "$1" ]; then
	echo "Nothing was run, because the node has rebooted since this was asked for."
	exit 1
fi
mkdir -p "${2%/*}"
if ! mkdir "$2" 2>/dev/null; then
	echo "Nothing was run, because this has been started on the node before."
	exit 1
fi
exec sh -e -c "$3"
