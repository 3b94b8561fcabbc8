#!/bin/sh
# Makes local stand-ins for the official base images, where no registry can be reached: Debian by
# debootstrap, and PostgreSQL from Debian's package. Needs root, debootstrap and a Debian mirror.
# Prints the variables that select them, in the form of a .env file.
set -eu

suite=bookworm
debian=kembench-stand-in/debian:$suite
postgres=kembench-stand-in/postgres:15
here=$(dirname "$0")

fail() { echo "error: $*" >&2; exit 1; }
have() { docker image inspect "$1" >/dev/null 2>&1; }

configured_mirror() {
    # shellcheck disable=SC2016  # the $(...) fields are apt's
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" 2>/dev/null | head -n 1
}

make_debian() {
    [ "$(id -u)" = 0 ] || fail "debootstrap needs root"
    command -v debootstrap >/dev/null || fail "debootstrap is not installed"
    mirror=${DEBIAN_MIRROR:-$(configured_mirror Debian)}
    [ -n "$mirror" ] || fail "apt knows no Debian mirror; run apt-get update, or set DEBIAN_MIRROR"
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    debootstrap --variant=minbase --include=ca-certificates "$suite" "$root" "$mirror"
    # As in the official image: packages start no daemons, and leave no downloads or manuals.
    # It also has the security suite, with the only cargo that is new enough for libcrux.
    security=$(configured_mirror Debian-Security)
    [ -z "$security" ] || echo "deb $security $suite-security main" >>"$root/etc/apt/sources.list"
    printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
    chmod +x "$root/usr/sbin/policy-rc.d"
    printf '%s\n' force-unsafe-io 'path-exclude /usr/share/man/*' 'path-exclude /usr/share/locale/*' \
        >"$root/etc/dpkg/dpkg.cfg.d/container"
    printf '%s\n' 'Acquire::Languages "none";' 'DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb"; };' \
        'Dir::Cache::pkgcache "";' 'Dir::Cache::srcpkgcache "";' >"$root/etc/apt/apt.conf.d/container"
    (cd "$root" && rm -rf var/cache/apt/archives/*.deb var/lib/apt/lists/* usr/share/man/* usr/share/locale/*)
    tar -C "$root" -c . |
        docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - "$debian"
}

make_postgres() {
    DOCKER_BUILDKIT=1 docker build --tag "$postgres" --build-arg "BASE_IMAGE=$debian" \
        --network "${KEMBENCH_BUILD_NETWORK:-default}" --secret "id=ca_bundle,src=${KEMBENCH_CA_BUNDLE:-/dev/null}" \
        "$here/../docker/postgres-stand-in"
}

case ${1:-all} in
all | debian) ;;
*) echo "usage: $0 [debian]" >&2; exit 2 ;;
esac
have "$debian" || make_debian >&2
echo "KEMBENCH_BASE_IMAGE=$debian"
if [ "${1:-all}" = all ]; then
    have "$postgres" || make_postgres >&2
    echo "KEMBENCH_POSTGRES_IMAGE=$postgres"
fi
