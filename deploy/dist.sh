#!/usr/bin/env bash
# Builds a release archive and a .deb for this machine's system, in dist/ or $DIST.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

# A tag such as v1.2.0 names the release. Before the first, the number of commits orders the builds.
untagged() { echo "0.0.0+$(git rev-list --count HEAD 2>/dev/null || echo 0)"; }
version=${VERSION:-$(git describe --tags --match 'v[0-9]*' 2>/dev/null || untagged)}
version=${version#v}
name=riffle_${version}_$(go env GOOS)_$(go env GOARCH)
dist=${DIST:-dist}
mkdir -p "$dist"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
release=$stage/$name

# The licences of the modules that are linked in must go with the program.
list_licences() {
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/riffle | sort -u |
		while read -r module folder; do
			printf '\n==== %s\n\n' "$module"
			find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
		done
}

build_archive() {
	mkdir -p "$release/completions"
	go build -ldflags "-s -w -X main.version=$version" -o "$release/riffle" ./cmd/riffle
	for shell in bash zsh fish; do
		"$release/riffle" completion "$shell" >"$release/completions/riffle.$shell"
	done
	cp -R README.md CHANGELOG.md LICENSE docs configs deploy/debian/riffle.service "$release"
	list_licences >"$release/THIRD_PARTY_LICENSES"
	tar -C "$stage" --owner 0 --group 0 -czf "$dist/$name.tar.gz" "$name"
	echo "$dist/$name.tar.gz"
}

build_deb() {
	local root=$stage/deb arch libc
	arch=$(dpkg --print-architecture)
	libc=$(getconf GNU_LIBC_VERSION)
	install -D "$release/riffle" "$root/usr/bin/riffle"
	install -D -m 644 "$release/riffle.service" "$root/usr/lib/systemd/system/riffle.service"
	install -D -m 644 "$release/completions/riffle.bash" "$root/usr/share/bash-completion/completions/riffle"
	install -D -m 644 "$release/completions/riffle.zsh" "$root/usr/share/zsh/vendor-completions/_riffle"
	install -D -m 644 "$release/completions/riffle.fish" "$root/usr/share/fish/vendor_completions.d/riffle.fish"
	install -D -m 644 LICENSE "$root/usr/share/doc/riffle/copyright"
	cp -R "$release"/{README.md,CHANGELOG.md,THIRD_PARTY_LICENSES,docs,configs} "$root/usr/share/doc/riffle"
	install -D -t "$root/DEBIAN" deploy/debian/{postinst,prerm}
	sed -e "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@LIBC@/${libc#glibc }/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" \
		deploy/debian/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/riffle_${version}_$arch.deb" >/dev/null
	echo "$dist/riffle_${version}_$arch.deb"
}

build_archive
if command -v dpkg-deb >/dev/null; then
	build_deb
else
	echo "No .deb was built: that needs dpkg-deb." >&2
fi
