#!/bin/sh
# The image's entry point: entrypoint.sh KERNELS COMMAND...
#
# numba reads compiled kernels only from a folder that it can also write to, and under a read-only
# root or another user id that leaves the data folder. So the image's kernels are copied there.
set -eu
kernels=$1
shift
home="$SEGCORE_DATA_DIR/home-$(id -u)"
export HOME="$home" TMPDIR="$home/tmp" NUMBA_CACHE_DIR="$home/kernels-$(cat "$kernels/build")"
(umask 077 && mkdir -p "$TMPDIR")
if [ ! -d "$NUMBA_CACHE_DIR" ]; then
    copy=$(mktemp -d)
    cp -R "$kernels/." "$copy"
    chmod -R u+w "$copy"
    mv -T "$copy" "$NUMBA_CACHE_DIR" 2>/dev/null || rm -r "$copy" # Another container was quicker.
fi
exec "$@"
