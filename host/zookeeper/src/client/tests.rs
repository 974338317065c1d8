use super::multi::multi_bytes;
use super::*;
use crate::keys::tests::SCHEMA;
use crate::path::below;

pub(super) fn options_for(address: &str) -> Options {
    let settings = SCHEMA.settings([("zookeeper.address", address)]).unwrap();
    Options::new(crate::keys::address(&settings, &[]).unwrap(), &settings)
}

#[test]
fn requests_are_sized_as_the_server_sizes_them() {
    let options = options_for("zk:2181");
    let (path, data) = ("/abcd", &[0; 10][..]);
    let ops = [
        Op::Set { path, data, version: 0 },
        Op::Create { path, data, mode: Mode::Persistent },
        Op::Delete { path, version: None },
    ];
    assert_eq!(ops.map(|op| op.request_bytes(&options)), [35, 62, 21]);
    assert_eq!(multi_bytes(&ops, &options), 138);
    assert_eq!(ops[0].request_bytes(&options_for("zk:2181/prod")), 40);
}

#[test]
fn a_chroot_is_taken_from_the_end_of_the_connect_string() {
    for (address, members, root, child) in [
        ("a:1, b:2", "a:1,b:2", "/", "/x"),
        ("a:1,b:2/", "a:1,b:2", "/", "/x"),
        ("a:1,[::1]:1/p/q/", "a:1,[::1]:1", "/p/q", "/p/q/x"),
    ] {
        let options = options_for(address);
        assert_eq!(options.members(), members);
        assert_eq!([options.full_path("/"), options.full_path("/x")], [root, child]);
    }
}

#[test]
fn a_sibling_with_a_longer_name_is_not_below_a_root() {
    assert_eq!(below("/fluss", "/fluss-weir/x"), None);
    assert_eq!(below("/fluss", "/fluss/a/b"), Some("a/b"));
    assert_eq!(below("/fluss", "/fluss"), Some(""));
    assert_eq!(below("/", "/a"), Some("a"));
}

#[tokio::test]
async fn an_oversized_write_is_refused_before_anything_is_sent() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let session = Session::spawn(options_for(&address), &Handle::current()).unwrap();
    session.set_max_request(35);
    assert_eq!(session.set("/abcd", &[0; 10], 0).await, Err(ZkError::Disconnected));
    let refused = session.set("/abcd", &[0; 11], 0).await;
    assert_eq!(refused, Err(ZkError::TooLarge { bytes: 36, limit: 35 }));
    session.close().await;
    assert_eq!(session.connected().await, None);
}

#[tokio::test]
async fn a_member_that_accepts_and_never_answers_is_tried_again_whatever_the_session_timeout() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut options = options_for(&silent.local_addr().unwrap().to_string());
    options.session_timeout = Duration::from_secs(600);
    let session = Session::spawn(options, &Handle::current()).unwrap();
    let _first = silent.accept().await.unwrap();
    let second = tokio::time::timeout(Duration::from_secs(60), silent.accept()).await;
    assert!(second.is_ok(), "it is still waiting for the first handshake");
    assert!(matches!(session.state(), State::Disconnected { cause: ZkError::Unreachable { .. } }));
}
