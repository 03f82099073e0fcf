#!/bin/sh
# Installs or upgrades edgesync from its unpacked tar. Run it as root.
#
#   ./install.sh [PREFIX]
#
# PREFIX is /usr/local by default; use /opt where /usr is read-only. DESTDIR is
# the root to install into.
set -eu

prefix=${1:-/usr/local} root=${DESTDIR:-}
case $prefix in
[!/]* | *[!A-Za-z0-9/._-]*)
	echo "install.sh: the prefix \"$prefix\" must be an absolute path of letters, digits and . _ -" >&2
	exit 2
	;;
esac
if [ "$(id -u)" != 0 ]; then
	echo "install.sh: this creates a user and a systemd unit; run it as root, or run bin/edgesync where it is" >&2
	exit 1
fi
prefix=${prefix%/}
cd "$(dirname "$0")"
umask 022

# install replaces a file, where cp would fail on a program that is running.
install -D -m 0755 bin/edgesync "$root$prefix/bin/edgesync"
find share -type f | while read -r file; do
	install -D -m 0644 "$file" "$root$prefix/$file"
done
mkdir -p "$root/etc/systemd/system"
sed "s|^ExecStart=/usr/|ExecStart=$prefix/|" lib/systemd/system/edgesync.service >"$root/etc/systemd/system/edgesync.service"
DPKG_ROOT=$root EDGESYNC_EXAMPLE_CONFIG=share/edgesync/config.yaml sh ./postinstall.sh
