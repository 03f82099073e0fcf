#!/bin/sh
# The store is an audit log and the config may be the only copy, so even a purge
# keeps them, and the user that owns them.
set -eu

case ${1:-} in
remove | 0)
	if [ -d "${DPKG_ROOT:-}/run/systemd/system" ]; then
		systemctl daemon-reload || true
	fi
	echo "edgesync: /etc/edgesync, /var/lib/edgesync and the user edgesync are kept"
	;;
esac
