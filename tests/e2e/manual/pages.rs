//! Each page's commands, run as they stand on a machine that has what the page assumes.

use super::commands::{Shell, steps};
use super::{Operator, all_pages, read_page};

/// Commands that are not typed here, and what tries them instead.
const ELSEWHERE: &[(&str, &str)] = &[
    ("tests/run", "it is what runs this test"),
    ("just ", "`install` runs the scripts of `dist` and `demo`"),
    ("cargo ", "`just package`, since a release build takes too long"),
    ("helm ", "`deploy::kubernetes`"),
    ("kubectl ", "`deploy::kubernetes`"),
    ("weir demo", "`demo`"),
];

/// `retention::runbook` follows it on the node of the real incident.
const RESCUE: &str = "docs/rescue-znode.md";

/// Each page with its set-up, and then scripts to run before the command that starts with some text.
macro_rules! pages {
    ($($test:ident: $path:literal, $setup:expr $(, before $command:literal $script:expr)*;)+) => {
        const PAGES: &[&str] = &[$($path),+];
        $(
            #[test]
            fn $test() {
                follow($path, $setup, &[$(($command, $script)),*]);
            }
        )+
    };
}

const SAMPLES: &str = r#"install_weir && cp -r "$checkout"/tests/fixtures/flink/* ."#;
const STOP_KAFKA: &str =
    "eventually status_has 'guarding  kafka'\nkill -9 $(</tmp/kafka.pid)\nsystemctl stop weir";

pages! {
    readme: "README.md", "install_kafka\ninstall_fluss",
        before "echo WEIR_CONFIG=/opt/fluss" STOP_KAFKA,
        before "weir status" "first_block yaml README.md >>/opt/fluss/conf/server.yaml\nstart_fluss";
    install: "docs/install.md", "",
        before "tar " "dpkg --purge weir";
    kafka: "docs/kafka.md", "install_weir\ninstall_kafka";
    fluss: "docs/fluss.md", "install_weir\ninstall_fluss",
        before "weir status" "first_block yaml docs/fluss.md >>/opt/fluss/conf/server.yaml\nstart_fluss";
    // The page overrules the lock, so all that is sent must fit.
    runbook: "docs/runbook.md", "install_weir\ninstall_kafka\nguard_kafka /usr\nfill_kafka 122";
    repair: "docs/flink-repair.md", SAMPLES;
    policies: "docs/policies.md", r#"install_weir && PATH=$PATH:$checkout/.tools/bin:$node"#;
    operations: "docs/operations.md", "install_weir\nstart_zookeeper\nput_lake_table\nguard_tmp",
        before "weir status" "systemctl start weir";
    monitoring: "docs/monitoring.md", "install_weir\nguard_tmp\nPATH=$PATH:$checkout/.tools/bin\n\
        first_block ini docs/monitoring.md >>/etc/default/weir";
    fleet: "docs/fleet.md", "install_weir\nstart_fleet";
    status: "docs/status.md", "install_weir\ndisk /srv/data 256m\nhead -c 224M /dev/zero >/srv/data/full";
    settings: "docs/settings.md", "install_weir\nmkdir -p /etc/weir/policies /data/{1,2}\n\
        first_block yaml docs/settings.md >server.yaml\nFLUSS_PROPERTIES='data.dir: /data/1'";
    disk: "docs/disk.md", "install_weir\ndisk /data/1 64m\ndisk /data/2 64m\nhead -c 56M /dev/zero >/data/1/full";
    admission: "docs/admission.md", r#"install_weir && cp -r "$checkout"/tests/fixtures/cgroup/01-* copy"#;
    backoff: "docs/backoff.md", r#"install_weir && ln -s "$build" target/debug"#,
        before "printf" "eventually listens 9401\neventually listens 9402";
    commits: "docs/commits.md", "install_weir";
    cluster: "docs/cluster.md", "install_weir\nstart_zookeeper";
    proxy: "docs/proxy.md", "install_weir\nfirst_block yaml docs/proxy.md | sed 's/zk-.:/127.0.0.1:/g' >/tmp/proxy.yaml\n\
        install -D /tmp/proxy.yaml /etc/weir/proxy.yaml";
    retention: "docs/retention.md", "install_weir\nstart_zookeeper\nput_lake_table";
    flink: "docs/flink.md", SAMPLES;
    facts: "docs/facts.md", "install_weir\nstart_host";
    http: "docs/http.md", "install_weir\necho sesame >token";
    java: "docs/java.md", "install_weir";
}

fn follow(path: &str, setup: &str, scripts: &[(&str, &str)]) {
    let Some(operator) = Operator::new() else { return };
    let mut shell = Shell::new(&operator);
    shell.prepare(setup);
    let mut scripts = scripts.iter().peekable();
    for step in steps(&read_page(path)).iter().filter(|step| is_typed_here(&step.command)) {
        if let Some((_, script)) = scripts.next_if(|(start, _)| step.command.starts_with(start)) {
            shell.prepare(script);
        }
        shell.follow(step);
    }
    assert_eq!(scripts.next(), None, "the page no longer has that command");
}

fn is_typed_here(command: &str) -> bool {
    ELSEWHERE.iter().all(|(start, _)| !command.starts_with(start))
}

#[test]
fn every_page_with_commands_is_followed() {
    for (path, page) in all_pages().iter().filter(|(path, _)| path != RESCUE) {
        let has_commands = steps(page).iter().any(|step| is_typed_here(&step.command));
        assert_eq!(has_commands, PAGES.contains(&path.as_str()), "{path}");
    }
}
