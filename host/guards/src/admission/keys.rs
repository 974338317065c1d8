//! Admission, and the resources that it counts on.

use weir_base::keys;
use weir_base::settings::kind::{Count, FlussSize, Number, Optional, Positive, Time};

keys! {
    /// The memory that each KV leader replica is assumed to cost. 0 turns the limit off, and Fluss
    /// recommends `8mb`. Nothing is set aside for heap or page cache.
    MEMORY_RESERVED: FlussSize = "kv.leader-replica.memory-reserved",
        default("0b"), shared(), policy("admission");
    /// How long a server that was refused KV leadership is skipped, even once it has recovered.
    RETRY_DELAY: Positive<Time> = "coordinator.offline-leader.retry-delay",
        default("1min"), shared(), policy("admission");
    /// The memory that this server advertises, in place of what is detected. It is not checked. 0
    /// counts as unset.
    ADVERTISED_MEMORY: Optional<FlussSize> = "tablet-server.advertised-resource.memory-size";
    /// The same for processor cores. 0 or less counts as unset.
    ADVERTISED_CPU: Optional<Number> = "tablet-server.advertised-resource.cpu-cores";
    /// The process whose cgroup is the server's, for a server without the agent. It needs the
    /// server's pid namespace, and a new value when the server restarts.
    PID: Optional<Positive<Count>> = "weir.resources.pid";
    /// How often memory and CPU limits are read again. Each reading opens a few dozen files.
    RESOURCES_INTERVAL: Positive<Time> = "weir.resources.check-interval", default("10s"), shared();
    /// How long a request waits for ZooKeeper or the state folder before it gets a retriable error.
    /// It should be longer than a ZooKeeper election.
    TIMEOUT: Positive<Time> = "weir.admission.timeout", default("5s"), shared();
    /// Beside Fluss, how long a reservation counts if its table never appears. If it is too short,
    /// a slow create loses its reservation. If it is too long, an abandoned create blocks capacity.
    RESERVATION_TTL: Positive<Time> = "weir.admission.reservation-ttl", default("5min"), shared();
}
