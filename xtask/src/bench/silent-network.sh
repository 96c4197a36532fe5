# A Docker network on which every packet is dropped, in both directions.
docker network create --opt com.docker.network.bridge.name=silent0 silent
nft --file - <<RULES
table inet silent {
    chain input { type filter hook input priority -10; iifname silent0 drop; }
    chain forward { type filter hook forward priority -10; iifname silent0 drop; }
}
RULES
