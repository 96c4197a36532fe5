# BusyBox and the planted files. An import is several times faster than a build.
mkdir -p image/usr/bin
ln -s usr/bin image/bin
cp /usr/bin/busybox image/usr/bin
/usr/bin/busybox --install -s image/usr/bin
