#!/usr/bin/env bash
# usage: fuzz.sh TIME PACKAGE...
# Runs each fuzz target in turn, since go test takes only one at a time.
set -euo pipefail
time=$1
shift
dirs=$(go list -f '{{.Dir}}' "$@")
failed=()
while read -r dir; do
	for target in $(grep -hos '^func Fuzz[A-Za-z0-9_]*' "$dir"/*_test.go | cut -c6-); do
		echo "== $target in ${dir#"$PWD"/}"
		# Go would spend a minute on shrinking each input that reaches new code.
		go test "$dir" -timeout 0 -run '^$' -fuzz "^$target\$" -fuzztime "$time" -fuzzminimizetime 100x </dev/null || failed+=("$target")
	done
done <<<"$dirs"
if ((${#failed[@]} > 0)); then
	echo "fuzz: failed: ${failed[*]}" >&2
	exit 1
fi
