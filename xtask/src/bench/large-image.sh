# The image bench/large: Debian with projects in /app, 700,000 entries in all.
mkdir /large
mount -t tmpfs -o nr_inodes=0,mode=755 large /large
docker export "$(docker create --name base lab/debian true)" | tar -x -C /large
docker rm base
trees.py projects /large/app 684000
tar -c --sparse -C /large . | docker import - bench/large
umount /large
