//! A floor of free bytes, against a writer at full speed.

use std::fs::{self, File};
use std::io::Write;

use super::{LIMIT, wait_for_verdict};
use crate::support::{Disk, Weir, repository};

#[test]
fn with_the_ratio_off_the_built_in_and_the_released_template_each_stop_a_writer_at_the_floor() {
    let template = fs::read(repository().join("tests/fixtures/v1/write-template.wasm")).unwrap();
    for (module, message) in
        [(None, "`min-free` keeps 32 MiB free"), (Some(template), "bytes free")]
    {
        let Some(disk) = Disk::new(256 << 20) else { return };
        let weir =
            Weir::new().on(&disk).set(LIMIT, 1.0).set("weir.policy.write.min-free", "32mb").start();
        if let Some(module) = &module {
            weir.serve("write", module);
        }
        let mut file = File::create(disk.outside().join("log")).unwrap();
        while weir.verdict("client")["verdict"] == "allow" {
            file.write_all(&[0; 64 << 10]).expect("the disk filled up");
        }
        assert!(disk.usage() >= 0.875, "it locked at {}", disk.usage());
        if module.is_some() {
            // At exactly the floor the template defers, and the built-in's message is given.
            file.write_all(&[0; 4096]).unwrap();
        }
        weir.wait_for_alert(message);

        file.set_len(200 << 20).unwrap();
        wait_for_verdict(&weir, "allow");
    }
}
