#!/usr/bin/env bash
# What an operator's machine has before the manual is followed. `checkout`, `dist`,
# `build` and `node` are given.
#
# Kafka's and Fluss's distributions are on no registry, so their scripts are stood in for. The
# servers are the stock ones, and run as a user that is not Weir's.
# shellcheck disable=SC2154,SC2016

mkdir -p /home/operator
cd /home/operator || exit

# Takes away what an earlier Weir left on the real machine, and puts the packages where a build would.
prepare() {
    rm -rf /usr/local/bin/weir /var/lib/weir /etc/weir /etc/default/weir
    mkdir target
    ln -s "$dist" target/dist
}

install_weir() { dpkg --no-triggers --install target/dist/weir_*.deb >/dev/null; }

eventually() {
    for _ in {1..600}; do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up waiting for: $*" >&2
    return 1
}

listens() { : <>"/dev/tcp/127.0.0.1/$1"; }
status_has() { weir status | grep -- "$1"; }

# disk FOLDER SIZE
disk() {
    mkdir -p "$1"
    mount -t tmpfs -o "size=$2,uid=65534,mode=755" tmpfs "$1"
}

server_java='setpriv --reuid=65534 --regid=65534 --clear-groups java -XX:+UseSerialGC -XX:TieredStopAtLevel=1'

# script FILE COMMAND
script() { printf '#!/bin/bash\n%s\n' "$2" | install -D /dev/stdin "$1"; }

start_zookeeper() {
    printf 'dataDir=/tmp/zookeeper\nclientPort=2181\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n' >/tmp/zoo.cfg
    java -XX:TieredStopAtLevel=1 -cp /usr/share/java/zookeeper.jar \
        org.apache.zookeeper.server.ZooKeeperServerMain /tmp/zoo.cfg &>/tmp/zookeeper.log &
    eventually listens 2181
}

# put_znode PATH DATA
put_znode() {
    "$checkout/.tools/venv/bin/python" -c 'import sys, kazoo.client
zookeeper = kazoo.client.KazooClient("127.0.0.1:2181")
zookeeper.start()
zookeeper.create(sys.argv[1], sys.argv[2].encode(), makepath=True)' "$@"
}

# Table 42, shop.orders, with the lake snapshots 3981 to 4020. Any more than 10 are to be dropped.
put_lake_table() {
    local entries
    entries=$(seq --separator , --format '{"snapshot_id":%g,"tiered_offsets":"hdfs://lake/offsets"}' 3981 4020)
    put_znode /fluss/metadata/databases/shop/tables/orders '{"version":1,"table_id":42}'
    put_znode /fluss/tabletservers/tables/42/laketable "{\"version\":2,\"lake_snapshots\":[$entries]}"
    weir run --zookeeper localhost:2181 --state-dir /tmp/sharer --listen 127.0.0.1:0 &>/dev/null &
    eventually weir config set --state-dir /tmp/sharer weir.policy.retention.max-entries=10
    kill $!
    wait $!
}

install_kafka() {
    local java="exec $server_java "'$KAFKA_OPTS -cp "/opt/kafka/libs/*"'
    disk /srv/kafka 128m
    mkdir -p /opt/kafka/{libs,config}
    cp "$checkout"/.tools/kafka/{4.4.0,tools}/*.jar /opt/kafka/libs
    printf '%s\n' process.roles=broker,controller node.id=1 log.dirs=/srv/kafka \
        listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093 controller.listener.names=CONTROLLER \
        controller.quorum.voters=1@127.0.0.1:9093 log.initial.task.delay.ms=100 log.segment.delete.delay.ms=500 \
        >/opt/kafka/config/server.properties
    script /opt/kafka/bin/kafka-server-start.sh "($java"' kafka.Kafka "$2") &>/tmp/kafka.log & echo $! >/tmp/kafka.pid'
    script /opt/kafka/bin/kafka-storage.sh "$java"' kafka.tools.StorageTool "$@"'
    script /opt/kafka/bin/kafka-configs.sh "$java"' org.apache.kafka.tools.ConfigCommand "$@"'
    script /opt/kafka/bin/kafka-topics.sh "$java"' org.apache.kafka.tools.TopicCommand "$@"'
    script /opt/kafka/bin/kafka-producer-perf-test.sh "$java"' org.apache.kafka.tools.ProducerPerformance "$@"'
    /opt/kafka/bin/kafka-storage.sh format -t WeirWeirWeirWeirWeirWQ -c /opt/kafka/config/server.properties >/dev/null
}

# guard_kafka PREFIX: the manual's lines, for a Weir that is installed there.
guard_kafka() {
    echo WEIR_CONFIG=/opt/kafka/config/server.properties >>/etc/default/weir
    systemctl enable --now weir
    KAFKA_OPTS="-javaagent:$1/share/weir/weir-agent.jar -Dweir.page=/run/weir/verdicts" \
        /opt/kafka/bin/kafka-server-start.sh -daemon /opt/kafka/config/server.properties
    eventually listens 9092
    eventually status_has 'guarding  kafka'
}

# produce TOPIC MEGABYTES
produce() {
    /opt/kafka/bin/kafka-producer-perf-test.sh --topic "$1" --num-records "${2}000" --record-size 1000 \
        --throughput 30000 --producer-props bootstrap.servers=localhost:9092 batch.size=262144 &>"/tmp/$1.log"
}

# fill_kafka MEGABYTES: the limit is at 114, of 134. What is paused is for `orders`, and ends with /tmp/sent.
fill_kafka() {
    produce old 80
    { produce orders $(($1 - 80)) && touch /tmp/sent; } &>/dev/null &
    eventually status_has 'refused [1-9]'
}

install_fluss() {
    disk /srv/fluss 256m
    mkdir -p /opt/fluss/{lib,conf}
    cp "$checkout"/.tools/fluss/{server,logging}/*.jar /opt/fluss/lib
    printf '%s\n' 'zookeeper.address: 127.0.0.1:2181' 'bind.listeners: FLUSS://127.0.0.1:0' 'tablet-server.id: 0' \
        'data.dir: /srv/fluss' 'remote.data.dir: /tmp/fluss-remote' >/opt/fluss/conf/server.yaml
    start_zookeeper
}

# As Fluss's scripts do, it takes each server's options from the settings.
start_fluss() {
    local role
    for role in tablet coordinator; do
        # shellcheck disable=SC2046
        $server_java --add-opens=java.base/java.nio=ALL-UNNAMED -cp '/opt/fluss/lib/*' \
            $(sed -n "s/^env.java.opts.$role-server: //p" /opt/fluss/conf/server.yaml) \
            "org.apache.fluss.server.$role.${role^}Server" --configDir /opt/fluss/conf &>"/tmp/$role.log" &
    done
}

# Settings for a service that has no server beside it.
guard_tmp() {
    printf 'zookeeper.address: localhost:2181\ndata.dir: /tmp\n' >/etc/weir.yaml
    echo WEIR_CONFIG=/etc/weir.yaml >>/etc/default/weir
}

# first_block LANGUAGE PAGE
first_block() { awk -v start='```'"$1" '$0 == start { on = 1; next } on && /^```/ { exit } on' "$checkout/$2"; }

start_host() {
    weir run &>/dev/null &
    eventually weir status
}

# Four hosts that follow a store and make decisions. Host 2 differs, 3 is locked and 4 has died.
start_fleet() {
    local id state
    export WEIR_TOKEN=sesame
    mkdir -p /srv/kafka /srv/store
    for id in 1 2 3 4; do
        state=/tmp/host-$id
        ((id > 1)) || state=/var/lib/weir
        weir run --state-dir "$state" --data-dir /srv/kafka --listen "127.0.0.$id:9347" --set "weir.server-id=$id" \
            --set weir.fleet.store=/srv/store --set "weir.fleet.hosts=$(seq -s , -f 127.0.0.%g:9347 4)" &>/dev/null &
    done
    eventually sh -c 'weir fleet status | grep -c " ok " | grep 4'
    kill $!
    weir config set --state-dir /tmp/host-2 --reason 'load test' kv.leader-replica.memory-reserved=8mb
    weir lock --state-dir /tmp/host-3
    while sleep 0.1; do curl -s -d '{"bucket": "7/0", "pressure": 0.5}' '127.0.0.[1-3]:9347/v1/backoff'; done &>/dev/null &
    cp "$checkout/tests/fixtures/v1/modules/backoff.wasm" .
    mkdir ~/.ssh
    ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
}
