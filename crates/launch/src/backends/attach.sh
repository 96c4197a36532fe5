#!/bin/sh
# Runs sandaudit's probe, whose harmless checks show what this command's sandbox lets it do.
# The results go to the waiting audit, which then removes this directory.
here=$(cd "$(dirname "$0")" && pwd) || exit
echo "sandaudit: running the checks. The report goes to the terminal in which the audit waits."
exec "$here/probe" "@$here/plan" >"$here/records" 2>&1
