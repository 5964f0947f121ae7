# What the scripts share. It moves to the root of the checkout.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

module=$(go list -m)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ringloop
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
	echo "$*" >&2
	exit 1
}

# public_packages lists the import paths that users' programs may import.
public_packages() {
	go list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -Ev '/internal(/|$)'
}
