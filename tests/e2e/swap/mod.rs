//! Replacing a policy file under a running host.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::guests::{Guest, SPIN};
use crate::support::{Disk, Http, SetOnDrop, Weir, sha256, wait_for};
use crate::write::wait_for_verdict;

#[track_caller]
pub(crate) fn wait_for_module(weir: &Weir, decision: &str, module: &[u8]) -> Value {
    let hash = sha256(module);
    weir.wait_for_policy(decision, "the swap", |it| it["sha256"] == hash)
}

#[track_caller]
pub(crate) fn wait_for_error(weir: &Weir, decision: &str, cause: &str) -> Value {
    let names_it = |error: &str| error.contains(cause);
    weir.wait_for_policy(decision, cause, |it| it["last_error"].as_str().is_some_and(names_it))
}

/// Makes `request` again and again from two threads while `scenario` runs. Gives how many it made.
pub(crate) fn under_load(
    weir: &Weir,
    request: impl Fn(&Http, u64) + Sync,
    scenario: impl FnOnce(),
) -> u64 {
    let (done, request) = (&AtomicBool::new(false), &request);
    std::thread::scope(|scope| {
        let callers = [0, 1].map(|caller| {
            let http = weir.http();
            scope.spawn(move || {
                let numbers = (0..50_000_000).take_while(|_| !done.load(Ordering::Relaxed));
                numbers.inspect(|number| request(&http, 2 * number + caller)).count() as u64
            })
        });
        let stop = SetOnDrop(done);
        scenario();
        drop(stop);
        callers.map(|caller| caller.join().unwrap()).iter().sum()
    })
}

fn closed(message: &str) -> Vec<u8> {
    Guest::rejecting(message, message.len()).build()
}

#[track_caller]
fn wait_for_message(weir: &Weir, message: &str) {
    wait_for(message, || (weir.verdict("client")["message"] == message).then_some(()));
}

#[test]
fn a_swap_changes_the_answer_while_requests_flow_and_bad_modules_change_nothing() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).start();
    let message = "closed for stocktaking";
    let (file, module) = (weir.policy_dir().join("write.wasm"), closed(message));

    let either = |http: &Http, _| {
        let answer = http.verdict("client");
        assert!(answer["verdict"] == "allow" || answer["message"] == message, "{answer}");
    };
    let requests = under_load(&weir, either, || {
        fs::write(&file, &module).unwrap();
        wait_for_verdict(&weir, "reject");
    });
    let serving = wait_for_module(&weir, "write", &module);
    assert!(requests > 0 && serving["source"] == "file" && serving["generation"] == 2, "{serving}");
    assert_eq!(weir.verdict("replication")["verdict"], "allow");

    let unchanged = |http: &Http, _| assert_eq!(http.verdict("client")["message"], message);
    let looping = Guest::allowing().deciding(SPIN).build();
    under_load(&weir, unchanged, || {
        for (bytes, cause) in [
            (&[][..], "it is empty"),
            (&module[..module.len() / 2], "cut short"),
            (&looping, "endless loop"),
            (&Guest::delaying(1).build(), "does not export `weir:policy/write@1.1.0`"),
            (&vec![0; 33 << 20], "larger than the limit"),
        ] {
            fs::write(&file, bytes).unwrap();
            assert_eq!(wait_for_error(&weir, "write", cause)["generation"], 2);
        }
    });

    fs::remove_file(&file).unwrap();
    wait_for_verdict(&weir, "allow");
    let builtin = &weir.status()["policies"]["write"];
    assert_eq!((&builtin["source"], &builtin["last_error"]), (&json!("builtin"), &Value::Null));
}

#[test]
fn every_way_of_replacing_a_file_works() {
    let weir = Weir::new().start();
    let dir = weir.policy_dir();
    let file = dir.join("write.wasm");

    fs::write(&file, closed("cp")).unwrap();
    wait_for_message(&weir, "cp");
    weir.write_policy("write.wasm", &closed("mv"));
    wait_for_message(&weir, "mv");
    fs::rename(&file, dir.join("write.wasm~")).unwrap();
    fs::write(&file, closed("editor")).unwrap();
    wait_for_message(&weir, "editor");

    fs::remove_file(&file).unwrap();
    symlink("..data/write.wasm", &file).unwrap();
    for version in ["..first", "..second"] {
        fs::create_dir(dir.join(version)).unwrap();
        fs::write(dir.join(version).join("write.wasm"), closed(version)).unwrap();
        symlink(version, dir.join("..data_tmp")).unwrap();
        fs::rename(dir.join("..data_tmp"), dir.join("..data")).unwrap();
        wait_for_message(&weir, version);
    }

    // No event comes from behind a link, so only the poll can find this.
    fs::write(dir.join("..second/write.wasm"), closed("unseen")).unwrap();
    wait_for_message(&weir, "unseen");

    fs::remove_dir_all(&dir).unwrap();
    fs::create_dir(&dir).unwrap();
    fs::write(&file, closed("new folder")).unwrap();
    wait_for_message(&weir, "new folder");
}

#[test]
fn a_restart_beside_a_broken_file_serves_the_last_good_module() {
    let mut weir = Weir::new().start();
    weir.serve("write", &closed("good"));
    weir.write_policy("write.wasm", b"\0asm");
    weir.restart();
    assert_eq!(weir.verdict("client")["message"], "good");
    wait_for_error(&weir, "write", "is not in service");
}

#[test]
fn a_module_that_faults_only_on_live_inputs_is_covered_for_and_rolled_back() {
    let weir = Weir::new().start();
    weir.write_policy("write.wasm", &closed("previous"));
    wait_for_message(&weir, "previous");

    let unchanged = |http: &Http, _| assert_eq!(http.verdict("client")["message"], "previous");
    under_load(&weir, unchanged, || {
        weir.write_policy("write.wasm", &Guest::allowing().once_live(SPIN).build());
        let policy = wait_for_error(&weir, "write", "rolled back after 5 faults");
        assert_eq!(policy["sha256"], sha256(&closed("previous")));
        assert!(policy["last_error"].as_str().unwrap().contains("endless loop"));
    });
}

#[test]
fn a_guest_that_floods_the_log_still_serves_and_its_lines_stay_text() {
    let weir = Weir::new().start();
    let line = "(call $log (i32.const 2) (i32.const 512) (i32.const 10))";
    let flooding =
        Guest::rejecting("on", 2).logging().with(r#"(data (i32.const 512) "hi\0aforged\1b")"#);
    weir.write_policy("write.wasm", &flooding.deciding(&line.repeat(100)).build());
    wait_for_message(&weir, "on");
    weir.wait_for_policy("write", "dropped lines", |it| {
        it["log_lines_dropped"].as_u64() > Some(1000)
    });

    weir.wait_for_log("floods the log");
    let log = weir.log();
    assert!(log.contains("floods the log") && log.contains("hi\\nforged\\u{1b}"), "{log}");
    assert!(log.matches("policy says").count() <= 350);
}
