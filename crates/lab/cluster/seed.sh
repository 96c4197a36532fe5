# Runs on the laptop: adds the node's files, keys, programs and images to the guest's seed.
# The images' file systems are in /run/guest/images, as NAME.tar.
seed=/run/guest/seed
mkdir -p $seed/usr/local/share
cp --recursive node/. $seed
cp /usr/local/bin/kubelet /usr/local/bin/kubectl $seed/usr/local/bin
cp /etc/kubernetes/kubelet.conf /etc/kubernetes/pki/ca.crt $seed/etc/kubernetes
install -d -m 700 $seed/root
cp --archive /root/.kube $seed/root

cd /run/guest/images
# Its name, its file system, and its configuration.
image() {
    printf '{"architecture":"amd64","os":"linux","config":{"Env":["PATH=%s"]%s},' "$PATH" "$3" > "$1.json"
    printf '"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' "$(sha256sum "$2" | cut -c-64)" >> "$1.json"
    printf '{"Config":"%s.json","RepoTags":["lab/%s:latest"],"Layers":["%s"]}' "$1" "$1" "$2"
}
busybox=$(image busybox busybox.tar ',"Cmd":["sh"]')
empty=$(image empty empty.tar '')
pause=$(image pause busybox.tar ',"User":"65535:65535","Entrypoint":["/bin/sleep","2147483647"]')
echo "[$busybox,$empty,$pause]" > manifest.json
tar --create --file $seed/usr/local/share/images.tar -- *
rm -r /run/guest/images
