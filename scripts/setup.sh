#!/bin/sh
# Makes .venv from the given lock file, first installing what the system lacks. Quick when all is there.
set -eu
cd "$(dirname "$0")/.."
lock=$1

find_python() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    return 1
}

compiles() {
    for cc in ${CC:-gcc clang cc}; do
        echo "#include <$1>" | $cc -E -x c - >/dev/null 2>&1 && return
    done
    return 1
}

compiler="" openssl="" interpreter=""
# shellcheck disable=SC1091
family=$([ ! -r /etc/os-release ] || { . /etc/os-release; echo "${ID:-} ${ID_LIKE:-}"; })
case "$(uname -s) $family " in
Darwin*) install="brew install" interpreter="python" ;;
*" fedora "*) install="sudo dnf install -y" compiler="gcc glibc-devel" openssl="openssl-devel" interpreter="python3" ;;
*" arch "*) install="sudo pacman -S --needed --noconfirm" compiler="gcc" openssl="openssl" interpreter="python" ;;
*" alpine "*) install="doas apk add" compiler="gcc musl-dev linux-headers coreutils" openssl="openssl-dev" interpreter="python3" ;;
*" debian "*) install="sudo apt-get update && sudo apt-get install -y" ;;
*) install="install what Debian calls" ;;
esac

# macOS measures nothing itself, so it needs no compiler.
missing=""
if [ "$(uname -s)" != Darwin ]; then
    { compiles stdio.h && compiles linux/perf_event.h; } || missing="$missing ${compiler:-gcc libc6-dev}"
    compiles openssl/evp.h || missing="$missing ${openssl:-libssl-dev}"
fi
if [ ! -x .venv/bin/pip ]; then
    if find_python; then
        "$python" -c 'import ensurepip' 2>/dev/null || missing="$missing ${python##*/}-venv"
    elif command -v python3 >/dev/null; then
        echo "kembench needs Python 3.11 or later, not $(python3 -V). Name one with: make PYTHON=..." >&2
        exit 1
    else
        missing="$missing ${interpreter:-python3 python3-venv ca-certificates}"
    fi
fi

if [ -n "$missing" ]; then
    sudo=""
    [ "$(id -u)" = 0 ] || sudo="sudo -n"
    if [ "${install#*apt-get}" != "$install" ] && $sudo true 2>/dev/null; then
        echo "Installing$missing" >&2
        $sudo apt-get update -qq
        # shellcheck disable=SC2086
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
    else
        echo "Some system packages are missing. Run this, then try again:" >&2
        echo "    $install$missing" >&2
        exit 1
    fi
fi

if [ ! -x .venv/bin/pip ]; then
    find_python || { echo "kembench needs Python 3.11 or later. Name one with: make PYTHON=..." >&2; exit 1; }
    "$python" -m venv --clear .venv
fi

stamp=".venv/$lock.done"
wanted=$({ pwd; cat "$lock" pyproject.toml; } | cksum)
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing the packages of $lock in .venv" >&2
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --requirement "$lock"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --editable .
    .venv/bin/python -m compileall -q kembench ./*/kembench_*
    echo "$wanted" >"$stamp"
fi
