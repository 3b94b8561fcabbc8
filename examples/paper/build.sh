#!/bin/sh
# Measures, and builds the paper for IEEEtran and llncs: build.sh FOLDER [options of kembench reproduce]
# Give --on twice to measure on two machines. Otherwise the second column is a run that ships with kembench.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
kembench=${KEMBENCH:-$here/../../.venv/bin/kembench}
out=${1:?name the folder to build in}
shift

case " $* " in
*" --on"*" --on"*) ;;
*) set -- "$@" --beside "$here/../../results/runs/skylake-vm-etm-ml-kem.json.gz" ;;
esac
draw() {
    class=$1
    shift
    "$kembench" reproduce "$here/paper.toml" --out "$out/$class" --width "$class" --backend ref \
        --heading "First machine" --heading "Second machine" "$@"
}
draw ieee --anonymous "$@"
draw llncs --run "$out/ieee/run.json.gz" --run "$out/ieee/run-2.json.gz" >/dev/null

cd "$out"
for class in ieee llncs; do
    # The second pass resolves the references.
    for _ in 1 2; do
        TEXINPUTS="$here:" pdflatex -interaction=batchmode -halt-on-error "$here/$class.tex" >/dev/null ||
            { grep -A 3 '^!' "$class.log" >&2; exit 1; }
    done
    echo "The paper is in $out/$class.pdf"
done
