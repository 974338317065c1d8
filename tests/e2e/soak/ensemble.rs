//! ZooKeeper paused, its leader killed and a session expired, while two hosts admit and proxy.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use zookeeper_client::{Client, Error};

use super::rounds;
use crate::cluster::admit;
use crate::proxy::through;
use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Http, SetOnDrop, Weir, wait_until};

/// The hosts have room for two tables of this size between them, and one of them alone for one.
const BUCKETS: u64 = 10;

#[derive(Default)]
struct Load {
    done: AtomicBool,
    /// The tables that are admitted and whose release has not been asked for.
    held: AtomicU64,
    admitted: [AtomicU64; 2],
    /// The last value that ZooKeeper acknowledged through the proxy.
    written: AtomicU64,
}

fn member(ensemble: &Ensemble, id: u32) -> Weir {
    let routes: Vec<_> =
        ensemble.address().split(',').map(|member| format!("127.0.0.1:0={member}")).collect();
    Weir::new()
        .set("tablet-server.id", id)
        .set("tablet-server.advertised-resource.memory-size", format!("{BUCKETS}mb"))
        .set("kv.leader-replica.memory-reserved", "1mb")
        .set("weir.admission.timeout", "1s")
        .set("weir.zookeeper.session-timeout", "4s")
        .set("weir.zookeeper.max-request", 1_048_575)
        .set("weir.proxy.routes", routes.join(","))
        .start()
}

impl Load {
    /// Takes and gives back one table, over and over. A request of unknown outcome is asked again.
    fn admit(&self, host: &Http, index: usize, name: &str) {
        while !self.done.load(SeqCst) {
            let verdict = admit(host, name, BUCKETS);
            if verdict["verdict"] != "allow" {
                assert!(verdict["code"] == 71 || verdict["retriable"] == true, "{verdict}");
                continue;
            }
            assert!(self.held.fetch_add(1, SeqCst) < 2, "the cluster overshot");
            self.admitted[index].fetch_add(1, SeqCst);
            // Holds it for as long as a request takes, so that an overshoot would be seen.
            assert_eq!(host.verdict("client")["verdict"], "allow");
            self.held.fetch_sub(1, SeqCst);
            wait_until("a release", || host.delete(&format!("/v1/admit/{name}")).status == 200);
        }
    }

    async fn write(&self, routes: &str) {
        let oversized = vec![b' '; 1_100_000];
        while !self.done.load(SeqCst) {
            let connector = Client::connector().with_session_timeout(Duration::from_secs(4));
            let Ok(client) = connector.connect(routes).await else { continue };
            while !self.done.load(SeqCst) && !client.state().is_terminated() {
                let value = self.written.load(SeqCst) + 1;
                let refused = client.set_data("/counter", &oversized, None).await;
                assert!(refused.is_err(), "an oversized write passed");
                // Only a live session gets the proxy's refusal, so progress shows that both work.
                if matches!(refused, Err(Error::BadArguments(_)))
                    && client.set_data("/counter", value.to_string().as_bytes(), None).await.is_ok()
                {
                    self.written.store(value, SeqCst);
                }
            }
        }
    }

    #[track_caller]
    fn wait_for_progress(&self, after: &str) {
        for counter in [&self.admitted[0], &self.admitted[1], &self.written] {
            let before = counter.load(SeqCst);
            wait_until(&format!("progress after {after}"), || counter.load(SeqCst) >= before + 3);
        }
    }
}

#[test]
fn nothing_overshoots_or_is_lost_and_both_loads_resume_after_each_fault() {
    let Some(mut ensemble) = Ensemble::builder().members(3).start() else { return };
    Znodes::connect(&ensemble.address()).put("/counter", 0);
    let hosts = [1, 2].map(|id| member(&ensemble, id));
    let routes = through(&hosts[0]);
    let capacity = |places: u64| {
        let is_so = |status: &Value| status["cluster"]["kv_leader_replica_capacity"] == places;
        hosts[0].wait_for_status("a server to leave or join", is_so);
    };

    let load = &Load::default();
    std::thread::scope(|scope| {
        let _stop = SetOnDrop(&load.done);
        for caller in 0..4 {
            let http = hosts[caller % 2].http();
            scope.spawn(move || load.admit(&http, caller % 2, &format!("db.t{caller}")));
        }
        let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
        let routes = &routes;
        scope.spawn(move || runtime().block_on(load.write(routes)));

        load.wait_for_progress("the start");
        for _ in 0..rounds(1, 10) {
            ensemble.pause();
            for host in &hosts {
                host.wait_for_status("a stale view", |status| status["cluster"]["stale"] == true);
            }
            ensemble.resume();
            load.wait_for_progress("a pause");

            let leader = ensemble.kill_leader();
            load.wait_for_progress("the leader's death");
            ensemble.restart(leader);

            capacity(2 * BUCKETS);
            hosts[1].signal(Signal::STOP);
            capacity(BUCKETS);
            hosts[1].signal(Signal::CONT);
            capacity(2 * BUCKETS);
            load.wait_for_progress("an expired session");
        }
    });

    let (written, stored) =
        (load.written.load(SeqCst), Znodes::connect(&ensemble.address()).get("/counter"));
    println!("{:?} admissions and {written} proxied writes", load.admitted);
    assert!(
        stored == written || stored == written + 1,
        "{stored} is stored, and {written} was acknowledged"
    );
}
