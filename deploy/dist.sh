#!/usr/bin/env bash
# Builds the release files; "make dist" is the way to run it. One commit and one
# release of Go give the same bytes.
#
#   VERSION  the release's name, such as v1.2.3
#   ARCHES   default "amd64 arm64"
#   FORMATS  default "tar deb rpm"
#   DIST     the folder for the files, default dist
#   BINARY   a binary for this machine to pack, in place of building one
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022
export LC_ALL=C TZ=UTC

die() {
	echo "dist: $*" >&2
	exit 1
}

# package_version prints VERSION so that dpkg and rpm sort it rightly: a
# candidate before its release, later commits after it, no tag before all.
package_version() {
	local name=${VERSION#v} after=''
	if [[ $name =~ ^(.+)-([0-9]+-g[0-9a-f]+(-dirty)?)$ || $name =~ ^(.+)-(dirty)$ ]]; then
		name=${BASH_REMATCH[1]} after=+${BASH_REMATCH[2]}
	fi
	if [[ $name =~ ^([0-9]+\.[0-9]+\.[0-9]+)(-.+)?$ ]]; then
		name=${BASH_REMATCH[1]}${BASH_REMATCH[2]/-/"~"}
	else
		name=0.0.0~$name
	fi
	name+=$after
	echo "${name//[-_]/.}"
}

# binary ARCH FILE [OS]
binary() {
	if [[ -n ${BINARY:-} ]]; then
		install -D -m 0755 "$BINARY" "$2"
	else
		GOOS=${3:-linux} GOARCH=$1 make --no-print-directory build VERSION="$VERSION" OUTPUT="$2"
	fi
}

# lay_out FOLDER puts there all that goes under a prefix, but for the program.
lay_out() {
	local share=$1/share
	install -D -m 0644 -t "$1/lib/systemd/system" deploy/systemd/edgesync.service
	install -D -m 0644 -t "$share/edgesync" deploy/config.yaml deploy/marathon/edgesync.json
	install -D -m 0644 -t "$share/edgesync/monitoring" deploy/monitoring/{alerts.yaml,dashboard.json}
	install -D -m 0644 -t "$share/doc/edgesync" LICENSE README.md CHANGELOG.md
	find docs -type f -exec install -D -m 0644 {} "$share/doc/edgesync/{}" \;
	mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
	gzip -9n <deploy/edgesync.1 >"$share/man/man1/edgesync.1.gz"
	"$work/edgesync" completion bash >"$share/bash-completion/completions/edgesync"
	"$work/edgesync" completion zsh >"$share/zsh/site-functions/_edgesync"
	"$work/edgesync" completion fish >"$share/fish/vendor_completions.d/edgesync.fish"
}

# pack ARCH FORMAT
pack() {
	local name=edgesync_${VERSION#v}_linux_$1
	if [[ $2 == tar ]]; then
		name+=.tar.gz
		tar --create --sort=name --format=gnu --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
			--transform "s|^usr|${name%.tar.gz}|;s|^[a-z]*install.sh|${name%.tar.gz}/&|" \
			-C "$work" usr install.sh postinstall.sh | gzip -n >"$out/$name"
	else
		name+=.$2
		(cd "$work" && ARCH=$1 PACKAGE_VERSION=$(package_version) "$nfpm" package --packager "$2" --target "$out/$name" >/dev/null)
	fi
	files+=("$name")
}

[[ ${VERSION:-} =~ ^[A-Za-z0-9][A-Za-z0-9._-]*$ ]] || die "VERSION is \"${VERSION:-}\"; use letters, digits and . _ -, as in v1.2.3"
read -ra arches <<<"${ARCHES:-amd64 arm64}"
read -ra formats <<<"${FORMATS:-tar deb rpm}"
for format in "${formats[@]}"; do
	[[ $format =~ ^(tar|deb|rpm)$ ]] || die "FORMATS has \"$format\"; choose from tar, deb and rpm"
	if [[ $format != tar && -z ${nfpm:-} ]]; then
		CI=true scripts/tools.sh dist
		nfpm=$(CDPATH='' cd "${EDGESYNC_TOOLS:-.tools}/bin" && pwd)/nfpm
	fi
done
[[ -z ${BINARY:-} || ${arches[*]} == "$(go env GOHOSTARCH)" ]] || die "BINARY is for one architecture; set ARCHES=$(go env GOHOSTARCH)"

if [[ -z ${SOURCE_DATE_EPOCH:-} && -e .git ]]; then
	SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
fi
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(date -r go.mod +%s)}

mkdir -p "${DIST:=dist}"
out=$(CDPATH='' cd "$DIST" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
files=()

binary "$(go env GOHOSTARCH)" "$work/edgesync" "$(go env GOHOSTOS)" # it prints the completions
lay_out "$work/usr"
install -m 0755 -t "$work" deploy/package/*.sh
cp deploy/package/nfpm.yaml "$work"
for arch in "${arches[@]}"; do
	binary "$arch" "$work/usr/bin/edgesync"
	find "$work" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	for format in "${formats[@]}"; do
		pack "$arch" "$format"
	done
done
(cd "$out" && sha256sum "${files[@]}" | tee SHA256SUMS)
