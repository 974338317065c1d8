//! `weir zk scan`.

use serde_json::json;
use zookeeper_client::{Acl, Acls, AuthId, Permission};

use super::fluss::{Fluss, path};
use super::{ROOT, TABLE, incident};
use crate::support::weir;

#[test]
fn it_ranks_znodes_and_child_lists_by_their_share_of_the_limit() {
    let Some(fluss) = Fluss::with(incident::entries(incident::ENTRIES)) else { return };
    fluss.put("/other/small", "12345");
    fluss.put("/other/wide", "");
    // One more name of 36 bytes than a default client can list.
    let names: Vec<_> = (0..26_214).map(|n| format!("/other/wide/{n:036}")).collect();
    fluss.create_all(&names, Acls::anyone_all());
    let unreadable = [Acl::new(Permission::CREATE, AuthId::anyone())];
    fluss.create_all(&["/other/secret".to_owned()], Acls::new(&unreadable));
    fluss.create_all(&["/other/secret/child".to_owned()], Acls::anyone_all());

    let scan = fluss.zk(["scan", "--json", "--top", "2"]).fails_with("znodes so far").json();
    let (znode, list) = (&scan["znodes"][0], &scan["child_lists"][0]);
    assert_eq!((&znode["path"], &znode["packet_bytes"]), (&json!(path(TABLE)), &json!(1_048_406)));
    assert_eq!((&list["path"], &list["packet_bytes"]), (&json!("/other/wide"), &json!(1_048_648)));
    assert_eq!((&scan["warnings"], &scan["denied_paths"]), (&json!(2), &json!(["/other/secret"])));
    assert_eq!(scan["znodes"].as_array().unwrap().len(), 2);

    fluss.zk(["scan", ROOT]).fails_with("99.9%  reply").says("5 znodes scanned, 1 past");
    fluss.zk(["scan", ROOT, "--warn-ratio", "100%"]).success();
    fluss
        .zk(["scan", ROOT, "--set", "weir.zookeeper.max-reply=100mb"])
        .says("99.9%  request")
        .says("1048575 bytes for a request, and 104857600 for a reply");
    fluss.zk(["scan", "/other/small/"]).success().says("1 znodes scanned");
    fluss.zk(["scan", "/other/secret"]).fails_with("ACLs hide");
    fluss.zk(["scan", "/other/secret", "--top", "0"]).fails_with("ACLs hide");
    fluss.zk(["scan", "/nowhere"]).fails_with("there is no znode `/nowhere`");
    fluss.zk(["scan", "fluss"]).exits(2);

    // The server counts a chroot as part of the path.
    let chrooted = format!("{}{ROOT}", fluss.address());
    let large_readers = "weir.zookeeper.max-reply=100mb";
    let scan = weir(["zk", "scan", "--json", "--zookeeper", &chrooted, "--set", large_readers]);
    assert_eq!(scan.json()["znodes"][0]["packet_bytes"], 1_048_389);
}
