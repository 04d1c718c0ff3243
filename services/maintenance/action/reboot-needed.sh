#!/bin/sh
# The check of the built-in reboot. It changes nothing, and fails on a system whose way it doesn't know.
export LC_ALL=C
answer() {
	echo "$1"
	exit 0
}
has() { command -v "$1" >/dev/null 2>&1; }

# Debian's packages leave the first file, and SUSE's the second.
if [ -e /var/run/reboot-required ] || [ -e /var/run/reboot-needed ]; then
	answer due
fi

status=0
if has zypper; then
	said=$(zypper --non-interactive needs-rebooting 2>&1) || status=$?
	[ "$status" != 102 ] || answer due
elif has dpkg && [ -e /etc/debian_version ]; then
	answer not-due
elif has needs-restarting || has dnf; then
	if has needs-restarting; then
		said=$(needs-restarting -r 2>&1) || status=$?
	else
		said=$(dnf needs-restarting -r 2>&1) || status=$?
	fi
	# It also exits with 1 when it fails.
	case "$status $said" in
	"1 "*"Reboot is required"*) answer due ;;
	esac
else
	echo "This system is not Debian's, Red Hat's or SUSE's kind. Write an action with a check of its own."
	exit 1
fi
[ "$status" != 0 ] || answer not-due
echo "$said"
exit "$status"
