#!/bin/sh
# Runs after an installation or an upgrade from the deb, the rpm or the tar.
#
# The config file and the store belong to no package, so no upgrade asks about
# them and no removal touches them. DPKG_ROOT is the root to install into.
set -eu

root=${DPKG_ROOT:-}
example=${EDGESYNC_EXAMPLE_CONFIG:-$root/usr/share/edgesync/config.yaml}

# entry passwd|group prints edgesync's, which on a host may be a directory's.
entry() {
	if [ -n "$root" ]; then grep '^edgesync:' "$root/etc/$1"; else getent "$1" edgesync; fi
}

entry group >/dev/null || groupadd ${root:+--prefix "$root"} --system edgesync
gid=$(entry group | cut -d: -f3)
entry passwd >/dev/null || useradd ${root:+--prefix "$root"} --system --gid "$gid" \
	--home-dir /var/lib/edgesync --no-create-home --shell /sbin/nologin edgesync
uid=$(entry passwd | cut -d: -f3)

[ -e "$root/var/lib/edgesync" ] || install -d -m 0700 -o "$uid" -g "$gid" "$root/var/lib/edgesync"
[ -e "$root/etc/edgesync" ] || install -d -m 0750 -g "$gid" "$root/etc/edgesync"
if [ ! -e "$root/etc/edgesync/config.yaml" ]; then
	install -m 0640 -g "$gid" "$example" "$root/etc/edgesync/config.yaml"
	echo "edgesync: fill in /etc/edgesync/config.yaml, then: systemctl enable edgesync && systemctl start edgesync"
fi

# Only a daemon that was running is started, and its fate is not the package's.
if [ -d "$root/run/systemd/system" ]; then
	systemctl daemon-reload || true
	systemctl --no-block try-restart edgesync.service || true
fi
