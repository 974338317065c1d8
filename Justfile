# Everyday work. `tests/run RECIPE` does the same where `just` is not installed yet.
#
# Cargo commands say --workspace because any other choice of packages changes the features of
# the dependencies, and so builds Wasmtime once more.

set shell := ["tests/tools/with-tools", "bash", "-euo", "pipefail", "-c"]
set positional-arguments

sources := "tests/tools/sources"
# A policy's types are generated for its folder, so the end-to-end tests run its type checker there.
not_policies := "grep -v -e ^host/cli/templates/ -e ^examples/policies/ -e /probes/"
linted := "weir-bench/peers,weir-fuzz/targets,weir-fuzz/wasmtime"
maven := "mvn --batch-mode --no-transfer-progress --file host/java/pom.xml"
release := absolute_path(env("CARGO_TARGET_DIR", "target") / "release")
guest_target := justfile_directory() / "policies/target"

_list:
    @just --list --unsorted

_install +groups:
    @tests/tools/install {{ groups }}

_has_demo server:
    @[[ -x examples/demo-$1 ]] || { echo "there is no demo of \`$1\`: run \`just demo kafka\`" >&2; exit 2; }

# The guests have no Wasmtime, so there the one crate that may use it is an unused wrapper.
_deny +checks: (_install "deps")
    for manifest in Cargo.toml $({{ sources }} guests); do \
        cargo deny --locked --workspace --manifest-path "$manifest" check \
            --config deny.toml --allow unused-wrapper {{ checks }}; \
    done

# Build target/release/weir
build:
    cargo build --locked --release

# Build a tarball and a Debian package, with the agent, units and manual pages, into target/dist
dist: (_install "dist") build
    host/java/build
    host/dist/build "{{ release }}/weir" target/java target/dist

# Fetch a stock server, and show it saved from a full disk. It needs a JDK and Maven, and no root
demo server="kafka": (_has_demo server) (_install "demo") build
    host/java/build
    PATH="{{ release }}:$PATH" WEIR_AGENT=$PWD/target/java/weir-agent.jar \
        KAFKA_JARS="$PWD/.tools/kafka/4.4.0/*:$PWD/.tools/kafka/tools/*" examples/demo-{{ server }}

# Build the built-in policies, or the named ones, into host/engine/builtin
policies *decisions: (_install "guest")
    policies/build "$@"

# Build the agent, and the client for JVM servers with its Javadoc, into target/java
java:
    host/java/build

# Build the library's API documentation into target/doc
doc:
    RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --features {{ linted }} --no-deps

# What CI runs: every linter, then every test
ci: lint test

# Run the tests and doctests, or those whose name contains the filter
test *filter: (_install "guest" "test")
    {{ if filter == "" { maven + " test" } else { "true" } }}
    cargo test --locked --workspace --no-fail-fast -- "$@"
    for manifest in $({{ sources }} guests); do \
        cargo test --locked --workspace --manifest-path "$manifest" --target-dir "{{ guest_target }}" -- "$@"; \
    done

# Run the agent's end-to-end tests on another Fluss server, 1.0 or later, given as its jar
fluss jar: (_install "guest" "test")
    WEIR_FLUSS_SERVER_JAR=$(realpath "$1") cargo test --locked --workspace --test e2e -- --include-ignored fluss:: --skip ::fluss::

# Run the agent's end-to-end tests on each minor version of Kafka that CI does not run, or on these
kafka *versions: (_install "guest" "test")
    for version in {{ if versions == "" { "4.0.2 4.1.2 4.2.2 4.3.2" } else { versions } }}; do \
        tests/tools/install "kafka-$version"; \
        WEIR_KAFKA_VERSION=$version cargo test --locked --workspace --test e2e -- kafka:: --skip oldest; \
    done

# Run the tests that need real Flink clusters, 1.20 and 2.3, or those whose name contains the filter
flink *filter: (_install "guest" "test" "flink-1.20.5" "flink-2.3.0")
    cargo test --locked --workspace --test e2e -- --ignored --show-output --test-threads 1 flink::live::{{ filter }}

# Run the keeper's test of the lake's boundary on a table that pypaimon writes now
paimon: (_install "guest" "test" "paimon")
    cargo test --locked --workspace --test e2e -- --ignored retention::lake::

# Render the Helm values with the folder of Fluss's chart, and apply them to a Kubernetes API server
helm chart: (_install "guest" "test" "helm")
    WEIR_FLUSS_CHART=$(realpath "$1") cargo test --locked --workspace --test e2e -- --ignored deploy::kubernetes::

# Run the tests of rollouts on so many hosts, with and without ZooKeeper. CI runs them on 3
fleet hosts="20": (_install "guest" "test")
    WEIR_FLEET_HOSTS="$1" cargo test --locked --workspace --test e2e -- --test-threads 1 only_a_good_policy

# Build and run every template in JavaScript, Python and Go. CI checks their types, and runs an example in each
languages: (_install "guest" "test")
    cargo test --locked --workspace --test e2e -- --include-ignored --show-output authoring::languages::

# Run the end-to-end tests with their faults at full size
soak *filter: (_install "guest" "test")
    WEIR_SOAK=1 cargo test --locked --release --workspace --test e2e -- --show-output "$@"

# Run the cluster's loop and the keeper's through so many seeded schedules of faults each
schedules count="10000":
    WEIR_SCHEDULES="$1" cargo test --locked --workspace --lib no_schedule_of_faults

# Fuzz each parser, or the named ones, for some seconds each
fuzz seconds="60" *targets: (_install "fuzz")
    for target in {{ if targets == "" { "$(cargo fuzz list --fuzz-dir tests/fuzz)" } else { targets } }}; do \
        mkdir -p "tests/fuzz/corpus/$target"; \
        case $target in flink_metadata | zookeeper_frames) features=engine ;; *) features=engine,wasmtime ;; esac; \
        cargo fuzz run --fuzz-dir tests/fuzz --features "$features" --sanitizer none "$target" \
            "tests/fuzz/corpus/$target" "tests/fuzz/seeds/$target" -- -max_total_time="$1" -timeout=10; \
    done

# Measure Weir beside its peers: every benchmark, or the named one
bench *name: (_install "guest" "test" "bench")
    cargo build --locked --release --workspace --features weir-bench/peers
    "{{ release }}/weir-bench" "$@"

# Install Weir outside the checkout in each supported way, and try it there
package: (_install "guest" "lint" "test") dist
    WEIR_DIST=$PWD/target/dist cargo test --locked --workspace --test e2e -- manual::install::
    cargo clippy --locked --package weir-host -- -D warnings
    tests/package

# Look up the Rust dependencies in the RustSec advisory database, which needs the network
audit: (_deny "advisories")

# Format the Rust, Python and Go code
fmt: (_install "lint")
    for manifest in Cargo.toml $({{ sources }} guests); do \
        cargo fmt --all --manifest-path "$manifest"; \
    done
    {{ sources }} py | xargs -r ruff format --quiet
    {{ sources }} go | xargs -r gofmt -w

# Run every linter, the quick ones first
lint: (_install "guest" "lint") lint-modules lint-format lint-deps lint-shell lint-python lint-js lint-go lint-java lint-c lint-guests lint-rust doc

# Fail if a built-in module is older than its source
[group("linters")]
lint-modules:
    policies/build --check

[group("linters")]
lint-format:
    for manifest in Cargo.toml $({{ sources }} guests); do \
        cargo fmt --all --check --manifest-path "$manifest"; \
    done

# Check the Rust dependencies' licences and sources, and the bans, against deny.toml
[group("linters")]
lint-deps: (_deny "licenses" "bans" "sources")

[group("linters")]
lint-shell:
    {{ sources }} shell | xargs shellcheck

[group("linters")]
lint-python:
    {{ sources }} py | xargs -r ruff check --quiet
    {{ sources }} py | xargs -r ruff format --check --quiet
    {{ sources }} py | {{ not_policies }} | xargs -r mypy --config-file tests/tools/mypy.ini

[group("linters")]
lint-js:
    {{ sources }} js | xargs -r eslint --config tests/tools/eslint.config.mjs --max-warnings 0
    {{ sources }} js | {{ not_policies }} | xargs -r tsc --noEmit --allowJs --checkJs --strict --target es2022 --module es2022 --lib es2022,dom,dom.iterable

[group("linters")]
lint-go:
    ! {{ sources }} go | xargs -r gofmt -l | grep .

[group("linters")]
lint-java: java (_install "lint" "test")
    {{ maven }} --quiet --non-recursive checkstyle:check
    {{ sources }} java | grep -v ^host/java/ | xargs -r javac -Xlint:all,-path,-classfile -Werror -proc:none -d target/java/lint \
        -cp ".tools/fluss/client-0.9.1/*:.tools/kafka/3.9.2/*:.tools/flink/api/*:$(printf '%s:' /usr/share/java/{zookeeper,curator,slf4j-api}*.jar)"

[group("linters")]
lint-c: (_install "test")
    CARGO_TARGET_DIR="{{ guest_target }}" examples/policies/backoff-linear-c/build --lint

# For the Wasm target, since on any other a policy exports nothing
[group("linters")]
lint-guests:
    for manifest in $({{ sources }} guests); do \
        PATH=${WEIR_GUEST_TOOLCHAIN:+$WEIR_GUEST_TOOLCHAIN:}$PATH cargo clippy --locked --workspace --all-targets \
            --target wasm32-unknown-unknown --manifest-path "$manifest" --target-dir "{{ guest_target }}" -- -D warnings; \
    done
    RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps --manifest-path policies/Cargo.toml

# The workspace, and the crates that build without Wasmtime. `package` lints the library alone
[group("linters")]
lint-rust:
    cargo clippy --locked --workspace --all-targets --features {{ linted }} -- -D warnings
    cargo clippy --locked --all-targets --package weir-flink --package weir-proxy -- -D warnings
