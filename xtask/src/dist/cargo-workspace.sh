#!/bin/sh
# Cargo, as maturin sees it for a debug wheel. It selects the whole workspace, as the tests' build
# does, since the package alone has other features and would be compiled a second time.
case $1 in
build | rustc)
    built=$("$REAL_CARGO" build --workspace --examples --bin sandaudit --target "$WHEEL_TARGET" \
        --message-format json-render-diagnostics) || exit
    # maturin moves the program away while it packs, and other tests are using it.
    debug=$CARGO_TARGET_DIR/$WHEEL_TARGET/debug
    install -D "$debug/sandaudit" "$debug/wheel/sandaudit" || exit
    # It would take an example for the program.
    printf '%s\n' "$built" | grep -v '"kind":\["example"\]' |
        sed 's|/debug/sandaudit"|/debug/wheel/sandaudit"|g'
    ;;
*) exec "$REAL_CARGO" "$@" ;;
esac
