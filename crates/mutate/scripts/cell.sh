# An internal network from which only the proxy's port of the host is in reach, and a web server
# on the internet and on the host's loopback.
docker network create --internal --subnet "$SUBNET" -o "com.docker.network.bridge.name=$CELL" "$CELL" >/dev/null
nft "table inet $CELL { chain input { type filter hook input priority 0;
  iifname $CELL tcp dport 3128 accept; iifname $CELL drop; }; }"
mkdir site
echo served > site/index.html
ip netns exec internet busybox httpd -f -h site -p "$PORT" >/dev/null 2>&1 &
SERVERS=$!
for loopback in 127.0.0.1 '[::1]'; do
  busybox httpd -f -h site -p "$loopback:$PORT" >/dev/null 2>&1 &
  SERVERS+=" $!"
done
CLEAN_UP='kill -KILL $SERVERS; docker rm -f $CELL-peer >/dev/null 2>&1; docker network rm $CELL >/dev/null; nft delete table inet $CELL'
await() { for _ in {1..200}; do ss -Hltn | grep -qF "$1" && return; sleep .05; done; false; }
