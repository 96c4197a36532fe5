#!/bin/sh
# Zig as a C compiler for another machine. It spells targets in its own way.
set -eu
for word do
    shift
    case $word in
        --target=*) ;;
        *) set -- "$@" "$word" ;;
    esac
done
exec "$ZIG" cc -target "$ZIG_TARGET" -fno-sanitize=undefined "$@"
