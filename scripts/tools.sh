#!/usr/bin/env bash
# Links the programs that the tests, the linter and the demo run into .tools/
# (or $EDGESYNC_TOOLS), fetching those that are not on PATH. It needs no root
# and leaves alone what is already there.
#
#   .tools/k8s-MINOR/kube-apiserver
#   .tools/bin/{etcd,kubectl,haproxy,helm,old-helm,pebble,promtool,weed,golangci-lint,nfpm}
#   .tools/pkg/                        downloads, which the links point into
#
# A program that cannot be had is a warning, or an error when CI=true.
set -euo pipefail

readonly old_kubernetes=1.17.5 new_kubernetes=1.34.3
readonly etcd_version=3.4.16
readonly old_helm=3.14.4 new_helm=4.2.0
readonly pebble_version=2.10.3
readonly prometheus_version=2.42.0
readonly seaweedfs_version=4.18
readonly lint_version=2.12.2
readonly nfpm_version=2.48.0
readonly setup_envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3

usage() {
	cat >&2 <<-END
		usage: scripts/tools.sh [test|demo|lint|dist]
		  test  both API servers, etcd, kubectl, HAProxy, both Helms, Pebble, promtool, SeaweedFS and golangci-lint (default)
		  demo  one API server of any version, etcd, kubectl, HAProxy and Helm
		  lint  golangci-lint
		  dist  nfpm
	END
	exit 2
}

say() { echo "tools: $*" >&2; }

# missing WHAT HINT
missing() {
	local level=warning
	if [[ ${CI:-} == true ]]; then
		level=error
		status=1
	fi
	say "$level: cannot get $1"
	say "hint: $2"
}

# version_of PROGRAM prints the first x.y.z that PROGRAM --version reports.
version_of() {
	local out
	out=$("$1" --version 2>/dev/null) || return 1
	[[ $out =~ [0-9]+\.[0-9]+\.[0-9]+ ]] && echo "${BASH_REMATCH[0]}"
}

# at_least PROGRAM X.Y.Z
at_least() {
	local have
	have=$(version_of "$1") || return 1
	printf '%s\n' "$2" "$have" | sort -C -t. -k1,1n -k2,2n -k3,3n
}

# minor_of PROGRAM prints the x.y of its version.
minor_of() {
	local have
	have=$(version_of "$1") && echo "${have%.*}"
}

# link PROGRAM FOLDER [NAME]. Links to downloads are relative, so that they
# survive a move of the checkout.
link() {
	[[ -x $1 ]] || return 1
	local target=$1
	if [[ $target == "$tools"/* ]]; then
		target=../${target#"$tools"/}
	elif [[ $target != /* ]]; then
		target=$PWD/$target
	fi
	mkdir -p "$tools/$2" && ln -sfn "$target" "$tools/$2/${3:-${1##*/}}"
}

# from_path PROGRAM FOLDER [MINIMUM]
from_path() {
	local found
	found=$(type -P "$1") || return 1
	[[ -z ${3:-} ]] || at_least "$found" "$3" || return 1
	link "$found" "$2"
}

# from_conda PROGRAM FOLDER PACKAGE VERSION [NAME]
from_conda() {
	type -P micromamba >/dev/null || return 1
	local prefix=$tools/pkg/$3-$4
	say "fetching $3 $4 with micromamba"
	# An interrupted run leaves a prefix that micromamba refuses to reuse.
	rm -rf "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" \
		--override-channels --channel conda-forge "$3=$4" >&2 &&
		link "$prefix/bin/$1" "$2" "${5:-}"
}

# from_debian PROGRAM FOLDER PACKAGE unpacks a package without installing it.
from_debian() {
	type -P apt-get >/dev/null || return 1
	local prefix=$tools/pkg/debian-$3
	rm -rf "$prefix" && mkdir -p "$prefix" &&
		(cd "$prefix" && apt-get download -qq "$3" 2>/dev/null && dpkg-deb -x ./*.deb . && rm ./*.deb) &&
		link "$prefix/usr/bin/$1" "$2" &&
		say "unpacked $1 from Debian's package $3"
}

# from_envtest PROGRAM FOLDER MINOR. One bundle holds kube-apiserver, etcd and
# kubectl, so each minor version is asked for once.
from_envtest() {
	local bundle
	if [[ $envtest_minor != "$3" ]]; then
		envtest_minor=$3 envtest_bundle=
		type -P go >/dev/null || return 1
		say "fetching Kubernetes $3 with setup-envtest"
		bundle=$(go run "$setup_envtest" use "$3.x" --bin-dir "$tools/pkg/envtest" -p path) || return 1
		# Bundles arrive read-only, which would make .tools hard to delete.
		chmod -R u+w "$tools/pkg/envtest" || return 1
		envtest_bundle=$bundle
	fi
	[[ -n $envtest_bundle ]] && link "$envtest_bundle/$1" "$2"
}

# api_server X.Y.Z settles for any release of that minor version.
api_server() {
	local minor=${1%.*}
	local folder=k8s-$minor
	[[ $(minor_of "$tools/$folder/kube-apiserver") == "$minor" ]] ||
		{ [[ $(minor_of kube-apiserver) == "$minor" ]] && from_path kube-apiserver "$folder"; } ||
		from_conda kube-apiserver "$folder" kubernetes-server "$1" ||
		from_envtest kube-apiserver "$folder" "$minor" ||
		missing "kube-apiserver $minor" "install micromamba, or put that version on PATH"
}

any_api_server() {
	local have minor
	for have in "$tools"/k8s-*/kube-apiserver; do
		[[ ! -x $have ]] || return 0
	done
	if minor=$(minor_of kube-apiserver); then
		from_path kube-apiserver "k8s-$minor"
	else
		api_server "$new_kubernetes"
	fi
}

# The sandbox runs etcd without fsync, which older releases cannot do safely.
get_etcd() {
	[[ -x $tools/bin/etcd ]] ||
		from_path etcd bin "$etcd_version" ||
		from_conda etcd bin etcd "$etcd_version" ||
		from_envtest etcd bin "${new_kubernetes%.*}" ||
		missing etcd "install micromamba, or put etcd $etcd_version or later on PATH"
}

get_kubectl() {
	[[ -x $tools/bin/kubectl ]] ||
		from_path kubectl bin ||
		from_conda kubectl bin kubernetes-client "$new_kubernetes" ||
		from_envtest kubectl bin "${new_kubernetes%.*}" ||
		missing kubectl "install micromamba, or put kubectl on PATH"
}

get_haproxy() {
	[[ -x $tools/bin/haproxy ]] ||
		from_path haproxy bin ||
		link /usr/sbin/haproxy bin ||
		missing HAProxy "install the package haproxy (apt-get install haproxy, brew install haproxy)"
}

get_helm() {
	[[ -x $tools/bin/helm ]] ||
		from_path helm bin ||
		from_conda helm bin kubernetes-helm "$new_helm" ||
		missing Helm "install micromamba, or put helm on PATH"
}

# The chart that this release creates still has a v1beta1 Ingress for old clusters.
get_old_helm() {
	[[ -x $tools/bin/old-helm ]] ||
		from_conda helm bin kubernetes-helm "$old_helm" old-helm ||
		missing "Helm $old_helm" "install micromamba, or link that release as $tools/bin/old-helm"
}

build_pebble() {
	type -P go >/dev/null || return 1
	local folder=$tools/pkg/pebble-$pebble_version
	say "building Pebble $pebble_version with go install"
	GOBIN=$folder CGO_ENABLED=0 go install -trimpath "github.com/letsencrypt/pebble/v2/cmd/pebble@v$pebble_version" &&
		link "$folder/pebble" bin
}

# One on PATH is not taken: unrelated programs have the same name.
get_pebble() {
	[[ -x $tools/bin/pebble ]] ||
		build_pebble ||
		missing Pebble "check that go reaches its module proxy"
}

# conda-forge's prometheus lacks it. Debian 12 has it in the server's package.
get_promtool() {
	[[ -x $tools/bin/promtool ]] ||
		from_path promtool bin "$prometheus_version" ||
		from_debian promtool bin promtool ||
		from_debian promtool bin prometheus ||
		missing promtool "run apt-get update, or put promtool $prometheus_version or later on PATH"
}

# The S3 server that archives are tested against.
get_seaweedfs() {
	[[ -x $tools/bin/weed ]] ||
		from_conda weed bin seaweedfs "$seaweedfs_version" ||
		missing SeaweedFS "install micromamba, or link release $seaweedfs_version as $tools/bin/weed"
}

build_linter() {
	type -P go >/dev/null || return 1
	local folder=$tools/pkg/golangci-lint-go-$lint_version
	say "building golangci-lint $lint_version with go install"
	GOBIN=$folder go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version" &&
		link "$folder/golangci-lint" bin
}

get_linter() {
	[[ -x $tools/bin/golangci-lint ]] ||
		from_path golangci-lint bin "$lint_version" ||
		from_conda golangci-lint bin golangci-lint "$lint_version" ||
		build_linter ||
		missing golangci-lint "put golangci-lint $lint_version or later on PATH"
}

# One on PATH is not taken: another release would write other bytes.
get_nfpm() {
	local folder=$tools/pkg/nfpm-$nfpm_version
	if [[ ! -x $folder/nfpm ]]; then
		say "building nfpm $nfpm_version with go install"
		GOBIN=$folder CGO_ENABLED=0 go install -trimpath "github.com/goreleaser/nfpm/v2/cmd/nfpm@v$nfpm_version" || true
	fi
	link "$folder/nfpm" bin || missing nfpm "check that go reaches its module proxy, or build the tar alone with FORMATS=tar"
}

[[ $# -le 1 && ${1:-test} =~ ^(test|demo|lint|dist)$ ]] || usage

tools=${EDGESYNC_TOOLS:-$(dirname "${BASH_SOURCE[0]}")/../.tools}
mkdir -p "$tools"
tools=$(CDPATH='' cd "$tools" && pwd)
status=0 envtest_minor='' envtest_bundle=''

case ${1:-test} in
test)
	api_server "$old_kubernetes"
	api_server "$new_kubernetes"
	get_etcd
	get_kubectl
	get_haproxy
	get_helm
	get_old_helm
	get_pebble
	get_promtool
	get_seaweedfs
	get_linter
	;;
demo)
	any_api_server
	get_etcd
	get_kubectl
	get_haproxy
	get_helm
	;;
dist)
	get_nfpm
	;;
lint)
	get_linter
	;;
esac
exit "$status"
