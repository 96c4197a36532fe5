#!/bin/sh
# rustdoc's JSON is unstable. Set for Cargo itself, this variable would rerun the build scripts that
# watch it, and so rebuild most dependencies.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
