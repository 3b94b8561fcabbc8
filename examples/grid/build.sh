#!/bin/sh
# Measures the grid, and builds its paper for IEEEtran and llncs: build.sh FOLDER [options of kembench reproduce]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
kembench=${KEMBENCH:-$here/../../.venv/bin/kembench}
out=${1:?name the folder to build in}
shift

"$kembench" reproduce "$here/grid.toml" --path "$here" --out "$out/ieee" --width ieee "$@"
"$kembench" reproduce "$here/grid.toml" --run "$out/ieee/run.json.gz" --out "$out/llncs" --width llncs >/dev/null

cd "$out"
compile() {
    # The second pass resolves the references.
    for _ in 1 2; do
        TEXINPUTS="$here:" pdflatex -interaction=batchmode -halt-on-error -jobname "$1" \
            "\\def\\results{$1}\\def\\class{$2}\\input{paper}" >/dev/null || { grep -A 3 '^!' "$1.log" >&2; exit 1; }
    done
    echo "The paper is in $out/$1.pdf"
}
compile ieee '[conference]{IEEEtran}'
compile llncs '{llncs}'
