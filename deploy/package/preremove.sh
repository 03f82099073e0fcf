#!/bin/sh
# dpkg and rpm also run this during an upgrade, with another first argument.
set -eu

case ${1:-} in
remove | 0)
	if [ -d "${DPKG_ROOT:-}/run/systemd/system" ]; then
		systemctl stop edgesync.service || true
		systemctl disable edgesync.service || true
	fi
	;;
esac
