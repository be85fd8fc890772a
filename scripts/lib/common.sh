# shellcheck shell=bash
# What the scripts share. Nothing here writes to stdout or reads stdin: those belong to the program being run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# Debian's own interpreter is the one that sees Debian's python3-* packages.
# shellcheck disable=SC2034
python=/usr/bin/python3

source "$root/scripts/lib/packages.sh"

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 2
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  echo "$output" >&2
  return 1
}

# install_from_conda_forge PACKAGE [PROGRAM]: for what Debian lacks. Without it, its checks skip, except in CI.
install_from_conda_forge() {
  local prefix=$root/.cache/$1
  if [[ -x $prefix/bin/${2:-$1} ]] || ! command -v micromamba >/dev/null; then return 0; fi
  say "installing $1 from conda-forge"
  quietly micromamba create --yes --prefix "$prefix" --channel conda-forge "$1" || say "could not install $1"
}

# install_node_packages DIRECTORY: installs what its package.json names, unless that is there at those versions.
install_node_packages() {
  # Some builds of Node.js bring their own npm, and conflict with Debian's.
  command -v npm >/dev/null || install_packages npm
  local npm=(npm --prefix "$root/$1" --include=dev --no-package-lock --no-update-notifier)
  "${npm[@]}" ls >/dev/null 2>&1 && return
  say "installing the npm packages of $1"
  quietly "${npm[@]}" install --ignore-scripts --no-audit --no-fund ||
    die "could not install them; check npm's registry"
}

# build_directory PRESET
build_directory() {
  if [[ $1 == release ]]; then echo "$root/build"; else echo "$root/build/$1"; fi
}

# configure PRESET [CMAKE_OPTION...]
configure() { quietly cmake -S "$root" --preset "$@"; }

# build PRESET [TARGET...]: says nothing when all is up to date.
build() {
  ninja -C "$(build_directory "$1")" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${@:2}" </dev/null 2>&1 |
    sed -u -E '/^ninja: (Entering directory|no work to do)|Re-checking globbed directories|^-- /d' >&2
}

# build_penstock [PACKAGE...]: makes build/penstock, optimised, after installing what it needs and PACKAGEs.
build_penstock() {
  install_packages "${build_packages[@]}" "$@"
  [[ -f $root/build/build.ninja ]] || configure release
  build release penstock
}
