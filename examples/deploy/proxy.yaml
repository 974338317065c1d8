# /etc/weir/proxy.yaml, for weir-proxy.service. One local port for each member of the ensemble.
weir.proxy.routes: 127.0.0.1:2191=zk-1:2181, 127.0.0.1:2192=zk-2:2181, 127.0.0.1:2193=zk-3:2181
# The members' jute.maxbuffer.
weir.zookeeper.max-request: 1048575
# Change to enforce once status shows nothing that it would refuse wrongly.
weir.proxy.mode: observe
# Only a proxy, with no session of its own.
weir.zookeeper.address: none
# For Prometheus.
weir.monitor.listen: 0.0.0.0:9350
