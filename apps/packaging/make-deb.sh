#!/usr/bin/env bash
# Builds rocerx_VERSION_ARCH.deb, with the command, the static library, the headers and the example pipelines.
#   make-deb.sh [-o FOLDER] [-b BUILD] [MESON OPTION...]
#     -o  where the package goes (default: build/)
#     -b  pack this finished build, under its own prefix, instead of making one in build/package/
set -euo pipefail
umask 022
root=$(readlink -f "$(dirname "$0")/../..")
output=$root/build build=
while [[ ${1-} == -[ob] ]]; do
    if [[ $1 == -o ]]; then output=${2:?-o needs a folder}; else build=${2:?-b needs a folder}; fi
    shift 2
done

if [[ -z $build ]]; then
    build=$root/build/package
    [[ -f $build/build.ninja ]] || meson setup "$build" "$root" --prefix /usr
    (($# == 0)) || meson configure "$build" "$@"
    ninja -C "$build"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/debian/rocerx
mkdir -p "$stage/DEBIAN" "$output"
meson install -C "$build" --no-rebuild --quiet --destdir "$stage"
mapfile -t binaries < <(find "$stage" -type f \( -path '*/bin/rocerx' -o -name '*.so' \))
strip --strip-unneeded "${binaries[@]}"
pc=$(find "$stage" -name rocerx.pc)
version=$(sed -n 's/^Version: //p' "$pc")
architecture=$(dpkg --print-architecture)

# The packages that hold the shared libraries in use here, a vendor's DPDK included.
printf 'Source: rocerx\n\nPackage: rocerx\nArchitecture: any\n' >"$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O --ignore-missing-info --warnings=0 "${binaries[@]}" | sed -n 's/^shlibs:Depends=//p')

# Those that a program needs to link the library. DPDK's own also brings its drivers, which are loaded at run time.
owner() { dpkg-query -S "$(readlink -f "$(pkg-config --variable pcfiledir "$1")/$1.pc")" 2>/dev/null | cut -d: -f1 || true; }
recommends=$(pkg-config --print-requires "$pc" | while read -r module _; do owner "$module"; done | sort -u | paste -sd,)

cat >"$stage/DEBIAN/control" <<END
Package: rocerx
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-rocerx} <${DEBEMAIL:-root@localhost}>
Section: net
Priority: optional
Installed-Size: $(du -sk "$stage" | cut -f1)
Depends: $depends
Recommends: pkg-config${recommends:+, ${recommends//,/, }}
Description: software RoCEv2 receive stack on DPDK
 Receives UD, UC and RC streams into contiguous buffers, checks every ICRC
 and accounts for every frame. Holds the rocerx command and the C++ library.
END
package=$output/rocerx_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$stage" "$package" >/dev/null
echo "$package"
