# shellcheck shell=bash disable=SC2034
# Every Debian package that the project uses, by purpose, and the one function that installs them.

boost_package=libboost-dev
# Debian 12's default Boost is too old.
if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then boost_package=libboost1.81-dev; fi

build_packages=(
  g++ cmake ninja-build ccache pkgconf ca-certificates nftables
  "$boost_package" libssl-dev libfmt-dev libcli11-dev libc-ares-dev libidn2-dev libre2-dev libyaml-cpp-dev
  libnghttp2-dev libhiredis-dev libseccomp-dev libgtest-dev libgmock-dev libhttp-parser-dev
  zlib1g-dev libbrotli-dev libzstd-dev libsqlite3-dev libcctz-dev tzdata
)
demo_packages=(curl openssl python3)
release_packages=(python3 binutils patchelf)
test_packages=(
  "${demo_packages[@]}" "${release_packages[@]}" git git-lfs nginx nodejs iproute2 iptables bind9-dnsutils
  squid-openssl openssh-client openssh-server netcat-openbsd default-jdk-headless redis-server
  python3-pytest python3-pytest-xdist python3-cryptography python3-dnslib python3-httpx python3-requests
  twine zsh fish groff-base
  wget python3-pip python3-h2 python3-grpcio nghttp2-client
  python3-jsonschema python3-brotli python3-zstandard python3-websockets python3-boto3 python3-botocore python3-jwt
  nftables buildah podman runc catatonit docker-compose systemd netbase prometheus python3-yaml
  bubblewrap socat ripgrep chromium golang-go cargo maven python3-venv postgresql python3-psycopg
)
cross_packages=(g++-aarch64-linux-gnu qemu-user)
fuzz_packages=(clang-22 libclang-rt-22-dev llvm-22)
scan_benchmark_packages=(python3 libbenchmark-dev libvectorscan-dev)
lint_packages=(
  "${fuzz_packages[@]}" clang-format-22 clang-tidy-22 clang-tools-22 git python3 flake8 mypy shellcheck nodejs
  "${scan_benchmark_packages[@]}"
)
audit_benchmark_packages=(python3 jq time)
benchmark_packages=(
  python3 python3-h2 openssl procps iproute2 iptables dnsmasq-base nghttp2-client nginx haproxy squid-openssl
  libnginx-mod-stream linux-perf git
)

# Refuses service starts for as long as apt runs, unless the machine has a policy of its own.
# shellcheck disable=SC2016
apt_install_script='
  set -e
  export DEBIAN_FRONTEND=noninteractive
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    trap "rm -f $policy" EXIT
    trap "exit 130" HUP INT TERM
    printf "#!/bin/sh\nexit 101\n" >$policy
    chmod 755 $policy
  fi
  apt-get -qq update || echo "Going on with the package lists at hand."
  apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@"
'

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not a Debian system; assuming that it has the equivalents of: $*"
    return
  fi
  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local advice="as root, run: apt-get install ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "packages are missing and there is no sudo; $advice"
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  quietly "${as_root[@]}" sh -c "$apt_install_script" sh "${missing[@]}" || die "could not install packages; $advice"
}
