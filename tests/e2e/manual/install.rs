//! The tarball and the Debian package, with real systemd and a real broker.

use super::Operator;

#[test]
fn the_package_guards_a_broker_through_an_upgrade_and_is_removed() {
    let Some(operator) = Operator::new() else { return };
    operator.run("install_weir; install_kafka; guard_kafka /usr; fill_kafka 150").success();
    assert_has_all_parts(&operator, "/usr");

    // The lock holds, the settings stay, and the running host can still compile.
    operator
        .run("install_weir; weir policy export backoff /etc/weir/policies/backoff.wasm")
        .success();
    operator.run("eventually status_has 'backoff  *file'; systemctl restart weir").success();
    operator.run("weir status").success().says("refusing client writes");
    assert_goes_on_once_space_is_freed(&operator);

    let hint = "add `--state-dir /var/lib/weir`";
    operator.run("mkdir -p ~/.local/state/weir; weir status").fails_with(hint);
    operator.run("dpkg --purge weir; ls /var/lib/weir").success().says("audit.json");
    operator.run("systemctl is-active weir").says("inactive");
    let left = operator.run("ls /usr/bin/weir /etc/default/weir /etc/systemd/system/*/weir*");
    assert_eq!(left.exits(2).stdout, "");
}

#[test]
fn the_tarball_guards_a_broker() {
    let Some(operator) = Operator::new() else { return };
    let unpack = "tar -xf target/dist/weir-*.tar.gz -C /usr/local --strip-components=1";
    operator.run(&format!("{unpack}; systemd-sysusers weir.conf")).success();
    operator.run("install_kafka; guard_kafka /usr/local; fill_kafka 150").success();
    assert_has_all_parts(&operator, "/usr/local");
    assert_goes_on_once_space_is_freed(&operator);
}

fn assert_goes_on_once_space_is_freed(operator: &Operator) {
    let delete =
        "/opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --delete --topic old";
    operator
        .run(&format!("[[ ! -e /tmp/sent ]] && {delete} && eventually test -e /tmp/sent"))
        .success();
    operator
        .run("grep 'records sent' /tmp/orders.log | tail -n 1")
        .success()
        .says("70000 records sent");
}

fn assert_has_all_parts(operator: &Operator, prefix: &str) {
    operator.run("man weir-zk-trim").success().says("--keep-from");
    operator
        .run(&format!(
            "cd {prefix}/share; source bash-completion/completions/weir; complete -p weir"
        ))
        .success();
    let others = "zsh/*/_weir fish/*/weir.fish weir/weir-client.jar doc/weir/docs/runbook.md \
                  doc/weir/examples/deploy/{alerts.yaml,grafana-dashboard.json}";
    operator.run(&format!("cd {prefix}/share; ls {others}")).success();
    operator
        .run(&format!("zcat {prefix}/share/doc/weir/third-party-licenses.gz"))
        .success()
        .says("wasmtime v");
}

#[test]
fn the_units_are_hardened_and_a_start_with_wrong_settings_fails() {
    let Some(operator) = Operator::new() else { return };
    // One from an earlier release, which comes first on the PATH.
    operator.run("install_weir; ln -s /bin/true /usr/local/bin/weir").success();
    for unit in ["weir.service", "weir-proxy.service"] {
        // An unknown directive is only a warning.
        assert_eq!(operator.run(&format!("systemd-analyze verify {unit}")).success().stderr, "");
        operator.run(&format!("systemd-analyze security --threshold=25 {unit}")).success();
    }
    operator.run("systemctl start weir").fails_with("journalctl");
    operator.run("eventually sh -c 'journalctl -u weir | grep -- --config'").success();
}

#[test]
fn the_proxy_s_unit_opens_its_ports_and_is_not_removed_while_it_runs() {
    let Some(operator) = Operator::new() else { return };
    let example = "/usr/share/doc/weir/examples/deploy/proxy.yaml";
    let settings = format!(
        "sed 's/zk-.:/127.0.0.1:/g' {example} | install -D /dev/stdin /etc/weir/proxy.yaml"
    );
    operator.run(&format!("install_weir; {settings}; systemctl start weir-proxy")).success();
    operator.run("listens 2191; listens 2192; listens 2193").success();
    operator.run("curl -s localhost:9350/metrics").success().says("weir_proxy_enforcing 0");
    operator.run("dpkg --remove weir").fails_with("its clients would lose ZooKeeper");
    operator.run("listens 2191; systemctl stop weir-proxy; dpkg --remove weir").success();
}

#[test]
fn the_demo_saves_a_broker_with_no_root() {
    let Some(operator) = Operator::new() else { return };
    let user = "setpriv --reuid=65534 --regid=65534 --clear-groups env KAFKA_HOME=/opt/kafka";
    let demo =
        format!("install_weir; install_kafka; {user} /usr/share/doc/weir/examples/demo-kafka");
    let story = operator.run(&demo).success().says("No space left on device");
    story.says("Weir has paused the producer at 8").says("has 150000 of its 150000 records");
    operator.run("pgrep 'java|weir'").exits(1);
}
