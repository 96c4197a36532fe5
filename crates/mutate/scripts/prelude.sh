set -eu
umask 022
export PODMAN_IGNORE_CGROUPSV1_WARNING=1
rm -rf "$T"
mkdir -p "$T/out"
cd "$T"
chown 1000:1000 out
touch out/woken
trap 'cd /; eval "${CLEAN_UP-}"' EXIT

# The workspace.
git init --quiet --template= project
echo 'int main(void) { return 0; }' > project/main.c
