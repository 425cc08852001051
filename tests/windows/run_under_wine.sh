#!/bin/sh
# Runs the tests of Windows behaviour with a Windows Python under Wine. This is not real Windows.
#
#     tests/windows/run_under_wine.sh DIRECTORY [PYTEST_ARGUMENT...]
#
# DIRECTORY receives Python, rfann's libraries and Wine's files (2 GB), and is reused.
# It needs micromamba, pip, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -eu
mkdir -p "$1"
directory=$(realpath "$1") root=$(realpath "$(dirname "$0")/../..")
shift
python=$directory/python version=$(cut -d. -f1,2 "$root/.python-version")

export LC_ALL=C.UTF-8 WINEPREFIX="$directory/prefix" WINEDEBUG=-all WINEPATH="Z:$python/Library/bin"
# Wine 8's own C runtime lacks the complex functions that NumPy calls.
export WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe=;ucrtbase=n,b"

if [ ! -e "$directory/ready" ]; then
    micromamba create --yes --quiet --prefix "$python" --platform win-64 -c conda-forge "python=$version"
    # pip evaluates markers for this system, so the libraries for Windows alone are named here.
    pip install --quiet --upgrade --no-compile --platform win_amd64 --python-version "$version" \
        --only-binary :all: --target "$python/Lib/site-packages" -c "$root/requirements.lock" \
        "$root[plot]" colorama pywin32 tzdata pytest hypothesis
    # Wine 8 has no WMI that Python can query, and no ProcessPrng, which Rust libraries import.
    rm "$python/DLLs/_wmi.pyd"
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$directory/prng.def"
    x86_64-w64-mingw32-as -o "$directory/empty.o" /dev/null
    x86_64-w64-mingw32-ld --shared -e 0 -o "$python/bcryptprimitives.dll" "$directory/empty.o" "$directory/prng.def"
    wine winecfg -v win10
    touch "$directory/ready"
fi

# The checkout is on drive Z:, and the tests' directories are on C:.
cd "$root"
export PYTHONPATH="Z:$root" PYTHONPYCACHEPREFIX="Z:$directory/bytecode" RFANN_SECOND_DRIVE="Z:$directory"
# Python cannot start if one of its standard streams is a Linux file, so they are all pipes.
exec bash -o pipefail -c ': | wine "$@" 2>&1 | cat' - \
    "$python/python.exe" -m pytest -p no:cacheprovider "${@:-tests/windows}"
