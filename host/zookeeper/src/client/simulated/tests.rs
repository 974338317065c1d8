use tokio::time::sleep;

use super::*;
use crate::client::State;
use crate::client::tests::options_for;

const SECOND: Duration = Duration::from_secs(1);

async fn connected(ensemble: &Ensemble) -> (Client, Session) {
    let mut options = options_for("zk:1");
    options.session_timeout = 10 * SECOND;
    let client = ensemble.client(options);
    let session = client.session().clone();
    session.connected().await.unwrap();
    (client, session)
}

fn exists(ensemble: &Ensemble, path: &str) -> bool {
    ensemble.read(|znodes| znodes.get(path).is_some())
}

#[test]
fn a_multi_with_one_stale_version_changes_nothing() {
    run(1, async |ensemble| {
        let (_client, session) = connected(&ensemble).await;
        session.create_all("/a/b").await.unwrap();
        assert_eq!(session.set("/a/b", b"1", 0).await.unwrap().version, 1);
        let create = Op::Create { path: "/a/c", data: b"", mode: Mode::Persistent };
        let set = |version| Op::Set { path: "/a/b", data: b"2", version };
        assert_eq!(session.multi(&[create, set(0)]).await, Err(ZkError::BadVersion));
        assert_eq!(session.exists("/a").await.unwrap().unwrap().children, 1);
        session.multi(&[create, set(1)]).await.unwrap();
        assert_eq!(session.children("/a").await.unwrap().unwrap(), ["b", "c"]);
        assert_eq!(session.delete("/a", None).await, Err(ZkError::NotEmpty));
    });
}

#[test]
fn a_read_can_be_stale_but_not_after_a_sync_which_also_brings_every_event() {
    run(2, async |ensemble| {
        let (client, session) = connected(&ensemble).await;
        let mut watch = session.watch("/a").await.unwrap();
        let mut stale = 0;
        for round in 0..20 {
            ensemble.put("/a", &[round]).unwrap();
            let data = async || session.get("/a").await.unwrap().map(|node| node.data);
            stale += u32::from(data().await != Some(vec![round]));
            session.sync().await.unwrap();
            assert_eq!(watch.try_next(), Ok(Some("/a".to_owned())));
            assert_eq!(data().await, Some(vec![round]));
        }
        assert!(stale > 0);
        client.inject(Fault::Disconnect(SECOND));
        assert_eq!(watch.next().await, Err(ZkError::ConnectionLost));
    });
}

#[test]
fn an_ephemeral_node_lasts_exactly_as_long_as_its_session() {
    for (fault, after_5_s, after_15_s) in [
        (Fault::Disconnect(9 * SECOND), true, true),
        (Fault::Disconnect(20 * SECOND), true, false),
        (Fault::Stall(9 * SECOND), true, true),
        (Fault::Stall(20 * SECOND), true, false),
        (Fault::Crash, true, false),
        (Fault::Expire, false, false),
    ] {
        run(3, async |ensemble| {
            let (client, session) = connected(&ensemble).await;
            session.create("/e", b"", Mode::Ephemeral).await.unwrap();
            client.inject(fault);
            sleep(5 * SECOND).await;
            assert_eq!(exists(&ensemble, "/e"), after_5_s, "{fault:?}");
            sleep(10 * SECOND).await;
            assert_eq!(exists(&ensemble, "/e"), after_15_s, "{fault:?}");
            sleep(10 * SECOND).await;
            assert_eq!(session.state() == State::Closed, fault == Fault::Crash);
            assert_eq!(session.connected().await == Some(1), after_15_s);
        });
    }
}

#[test]
fn a_write_that_loses_its_connection_may_or_may_not_have_been_made() {
    run(4, async |ensemble| {
        let (client, session) = connected(&ensemble).await;
        ensemble.set_fault_rates(FaultRates { writes: 1.0, ..FaultRates::default() });
        for name in 0..20 {
            session.connected().await.unwrap();
            let created = session.create(&format!("/{name}"), b"", Mode::Persistent).await;
            assert_eq!(created, Err(ZkError::ConnectionLost));
        }
        let made = ensemble.read(|znodes| znodes.children("/").len()) as u64;
        assert!((1..20).contains(&made), "{made}");
        assert_eq!(client.traffic().lost_replies, made);
    });
}

#[test]
fn a_restore_brings_back_old_data_and_ends_every_session() {
    run(5, async |ensemble| {
        let (_client, session) = connected(&ensemble).await;
        session.create("/e", b"", Mode::Ephemeral).await.unwrap();
        ensemble.put("/a", b"old").unwrap();
        let copy = ensemble.read(Znodes::clone);
        ensemble.put("/a", b"new").unwrap();
        ensemble.restore(copy);
        sleep(SECOND).await;
        assert_eq!(session.connected().await, Some(2));
        assert_eq!(session.get("/a").await.unwrap().unwrap().data, b"old");
        assert!(!exists(&ensemble, "/e"));
    });
}
