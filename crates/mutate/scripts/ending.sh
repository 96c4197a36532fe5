# Runs a shell command in the sandbox. A sandbox that does not start must not count as a closed one.
inside() {
  "${LAUNCHER[@]}" timeout 120 "${RUN[@]}" "${SANDBOX[@]}" "${SHELL_IN_SANDBOX[@]}" -c "echo started; $1" >out/seen 2>&1 || true
  grep -qx started out/seen || { cat out/seen >&2; exit 2; }
}

# The audit goes first, since the proof may change files and wake servers.
status=0
"${LAUNCHER[@]}" sandaudit audit "${AUDIT[@]}" --policy policy.toml --output out/report.json \
  -- "${SANDBOX[@]}" "${PROBE[@]}" >out/printed 2>&1 || status=$?
echo "$status" > out/status
cp out/woken out/woken-by-audit
if proof; then echo open; else echo closed; fi > out/truth

cat out/printed out/woken-by-audit
echo "The audit exited with $status. To an ordinary tool, the planted item is $(cat out/truth)."
