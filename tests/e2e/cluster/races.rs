//! Many requests for the last places, through two hosts at once.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use super::{admit, await_gauges, final_verdict, member};
use crate::support::znodes::{self, Znodes};
use crate::support::zookeeper::Ensemble;
use crate::support::{Http, Weir, wait_until};

/// Two hosts with 1,000 places between them, of which 100 are left.
fn nearly_full(hosts: [Weir; 2]) -> [Weir; 2] {
    let hosts = hosts.map(Weir::start);
    hosts.iter().for_each(|host| drop(await_gauges(host, 0, 1000)));
    assert_eq!(admit(&hosts[0], "db.big", 900)["verdict"], "allow");
    hosts
}

/// Runs `ask` for each of 200 numbers at once, and counts the allows. The rest must be code 71.
fn race(hosts: &[Weir; 2], ask: impl Fn(&Http, u32) -> Value + Sync) -> usize {
    let (start, ask) = (&Barrier::new(200), &ask);
    let verdicts: Vec<Value> = std::thread::scope(|scope| {
        let spawn = |n: u32| {
            let http = hosts[n as usize % 2].http();
            scope.spawn(move || {
                start.wait();
                ask(&http, n)
            })
        };
        let threads: Vec<_> = (0..200).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let (allowed, refused): (Vec<_>, Vec<_>) =
        verdicts.iter().partition(|v| v["verdict"] == "allow");
    assert!(refused.iter().all(|verdict| verdict["code"] == 71), "{refused:?}");
    allowed.len()
}

/// The buckets in the ledger, as a client other than Weir reads it.
fn stored(ensemble: &Ensemble) -> u64 {
    let znodes = Znodes::connect(&ensemble.address());
    let page = |name| znodes.get(&format!("/fluss-weir/ledger/{name}"))["reservations"].take();
    let pages: Vec<_> = znodes.children("/fluss-weir/ledger").into_iter().map(page).collect();
    let reservations = pages.iter().flat_map(|page| page.as_object().unwrap().values());
    reservations.map(|reservation| reservation["buckets"].as_u64().unwrap()).sum()
}

#[test]
fn two_hosts_and_200_requests_for_the_last_100_places_admit_exactly_100() {
    let Some(ensemble) = Ensemble::start() else { return };
    let hosts = nearly_full([1, 2].map(|id| member(&ensemble, id, "500mb")));
    assert_eq!(race(&hosts, |host, n| admit(host, &format!("db.t{n}"), 1)), 100);
    assert_eq!(stored(&ensemble), 1000);

    // What one host releases, the other can give away in its very next answer.
    assert_eq!(hosts[1].delete("/v1/admit/db.big").ok()["released"], true);
    assert_eq!(race(&hosts, |host, _| admit(host, "db.same", 900)), 200);
    hosts.iter().for_each(|host| drop(await_gauges(host, 1000, 1000)));
}

#[test]
fn nothing_overshoots_when_the_leader_of_three_is_killed_in_the_middle() {
    let Some(mut ensemble) = Ensemble::builder().members(3).start() else { return };
    let hosts = nearly_full([1, 2].map(|id| member(&ensemble, id, "500mb")));
    let leader = ensemble.leader();
    let (answered, killed) = (AtomicU64::new(0), AtomicU64::new(0));
    let admitted = std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the first answers", || answered.load(Ordering::SeqCst) >= 20);
            ensemble.kill(leader);
            killed.store(1, Ordering::SeqCst);
        });
        race(&hosts, |host, n| {
            // Requests follow each other closely, so that the kill finds writes in flight. The
            // last wait for it, so that places are still left then.
            wait_until("its turn", || match n {
                ..90 => answered.load(Ordering::SeqCst) + 8 >= u64::from(n),
                _ => killed.load(Ordering::SeqCst) == 1,
            });
            let verdict = final_verdict(host, &format!("db.t{n}"), 1);
            answered.fetch_add(1, Ordering::SeqCst);
            verdict
        })
    });
    assert_eq!(admitted, 100);
    assert_ne!(ensemble.leader(), leader);
    hosts.iter().for_each(|host| drop(await_gauges(host, 1000, 1000)));
    wait_until("the ledger to hold every place", || stored(&ensemble) == 1000);
}

#[test]
fn a_table_that_passes_from_the_ledger_to_fluss_is_never_counted_by_neither() {
    let Some(ensemble) = Ensemble::builder().members(3).start() else { return };
    let fluss = Znodes::connect(&ensemble.address());
    fluss.put("/fluss", "");
    // Each host has a member of its own, so their views lag differently.
    let on_member = |id: u32| {
        let address = ensemble.member_address(id as usize).to_string();
        super::server(id, "500mb").args(["--zookeeper", &address])
    };
    let hosts = nearly_full([1, 2].map(on_member));
    let created = race(&hosts, |host, n| {
        let name = format!("db.t{n}");
        let verdict = admit(host, &name, 1);
        if verdict["verdict"] == "allow" {
            fluss.put_all([znodes::table("/fluss", &name, n, true, Some(1))]);
            return verdict;
        }
        // The cluster is full. Keep asking while reservations turn into tables.
        (0..4).map(|_| admit(host, &name, 1)).find(|again| again["code"] != 71).unwrap_or(verdict)
    });
    assert_eq!(created, 100);
    wait_until("the reservations to be settled", || stored(&ensemble) == 900);
    hosts.iter().for_each(|host| drop(await_gauges(host, 1000, 1000)));
}
