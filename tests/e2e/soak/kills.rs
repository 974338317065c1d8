//! SIGKILL at random moments, while modules, settings and reservations change.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use weir_base::settings::quantity::duration as parse_duration;

use super::rounds;
use crate::guests::Guest;
use crate::support::{Disk, Weir, sha256};
use crate::write::verdict_at;

const INTERVAL: &str = "server.data-disk.check-interval";

/// Each of these goes on until the host dies, and gives the last step that it saw confirmed.
fn swap_until_dead(weir: &Weir, mut confirmed: u64) -> u64 {
    loop {
        let module = Guest::delaying(confirmed + 1).build();
        weir.write_policy("backoff.wasm", &module);
        loop {
            let Ok(status) = weir.send("GET", "/v1/status", "") else { return confirmed };
            if status.json()["policies"]["backoff"]["sha256"] == sha256(&module) {
                break;
            }
        }
        confirmed += 1;
    }
}

fn set_until_dead(weir: &Weir, mut confirmed: u64) -> u64 {
    let set = |seconds| weir.cli(["config", "set", "--local", &format!("{INTERVAL}={seconds}s")]);
    while set(confirmed + 1).code == Some(0) {
        confirmed += 1;
    }
    confirmed
}

fn reserve_until_dead(weir: &Weir, mut confirmed: u64) -> u64 {
    let request = |table: u64| {
        json!({"name": format!("db.t{table}"), "kind": "kv", "buckets": 1}).to_string()
    };
    while let Ok(reply) = weir.send("POST", "/v1/admit", &request(confirmed + 1)) {
        assert_eq!(reply.ok()["verdict"], "allow");
        confirmed += 1;
    }
    confirmed
}

#[test]
fn every_restart_has_its_lock_its_settings_its_reservations_and_its_last_good_policy() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let mut weir = Weir::new()
        .on(&disk)
        .set("kv.leader-replica.memory-reserved", "1kb")
        .set("tablet-server.advertised-resource.memory-size", "32gb")
        .start();
    verdict_at(&weir, &disk, 0.9);
    verdict_at(&weir, &disk, 0.82);
    weir.serve("backoff", &Guest::delaying(1).build());
    weir.cli(["config", "set", "--local", &format!("{INTERVAL}=1s")]).success();

    let (mut module, mut interval, mut tables) = (1, 1, 0);
    let mut random = fastrand::Rng::with_seed(10);
    for round in 0..rounds(6, 100) {
        [module, interval, tables] = std::thread::scope(|scope| {
            let weir = &weir;
            let work = [
                (swap_until_dead as fn(&Weir, u64) -> u64, module),
                (set_until_dead, interval),
                (reserve_until_dead, tables),
            ];
            let threads = work.map(|(work, confirmed)| scope.spawn(move || work(weir, confirmed)));
            // Not a wait for anything: this picks the moment.
            std::thread::sleep(Duration::from_micros(random.u64(..300_000)));
            weir.signal(Signal::KILL);
            threads.map(|thread| thread.join().unwrap())
        });
        weir.write_policy("backoff.wasm", b"broken");
        weir.restart();

        // The step that was under way may or may not have been taken.
        let status = weir.status();
        let serving = &status["policies"]["backoff"]["sha256"];
        let serves = |ms| *serving == sha256(&Guest::delaying(ms).build());
        assert!(serves(module) || serves(module + 1), "round {round}");
        let shown = status["settings"]["overrides"][INTERVAL]["value"].as_str().unwrap();
        let seconds = parse_duration(shown).unwrap().as_secs();
        assert!((interval..=interval + 1).contains(&seconds), "{shown} for {interval}s");
        let count = status["cluster"]["kv_leader_replica_count"].as_u64().unwrap();
        assert!((tables..=tables + 1).contains(&count), "{count} of {tables} in round {round}");
        assert_eq!(weir.verdict("client")["verdict"], "reject");
        assert!(!status["alerts"].to_string().contains("corrupt"), "{status}");
    }
    println!("confirmed {module} swaps, {interval} settings and {tables} reservations");
    assert!(tables > 0);
}
