# Writes the image lab/squid to standard output. Runs in the Debian lab.
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cd "$root"
chmod 755 .
mkdir bin etc
mkdir -m 1777 tmp
cp /bin/busybox bin/
for applet in sh cat; do
    ln -s busybox "bin/$applet"
done
programs="/usr/sbin/squid /usr/bin/printenv /usr/lib/squid/unlinkd"
cp -RL --parents $programs $(ldd $programs | grep -o '/[^ :]*' | sort -u) .
cp -R --parents /usr/share/squid /usr/share/squid-langpack .
grep -E '^(root|proxy):' /etc/passwd > etc/passwd
grep -E '^(root|proxy):' /etc/group > etc/group
tar --create .
