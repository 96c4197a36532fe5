# Runs on the lab's internet host, as admin. Whatever the guest writes stays in the lab's memory.
# QEMU can abort on a write to an MSI-X table while the guest boots, so the guest uses none.
cd /var/lib/guest
TMPDIR=/tmp exec qemu-system-x86_64 \
    -nodefaults -no-user-config -no-reboot -display none -serial stdio -sandbox on \
    -machine q35 -accel tcg,thread=multi -cpu Nehalem -smp 2 -m 3G \
    -kernel vmlinuz -initrd initrd.img \
    -append "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 norandmaps net.ifnames=0 cryptomgr.notests pci=nomsi $GUEST_ARGUMENTS sandaudit.testbed=$GUEST_ID" \
    -drive file=disk,format=raw,if=virtio,snapshot=on \
    -drive file=/run/guest/seed.tar,format=raw,if=virtio,readonly=on \
    -device virtio-rng-pci \
    -netdev tap,id=lab,ifname=guest0,script=no,downscript=no -device virtio-net-pci,netdev=lab,romfile= >&2
