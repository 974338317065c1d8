//! How long it takes to plan a trim: to parse a node, ask the built-in policy, and build the result.

use std::time::Instant;

use anyhow::{Result, ensure};
use weir::settings::SCHEMA;
use weir_engine::policy::Policy;
use weir_fluss::laketable::LakeTable;
use weir_fluss::trim::table_plan::TablePlan;
use weir_zookeeper::client::Node;

use crate::measure::{Report, median};
use crate::support::incident;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let policy = Policy::load(&SCHEMA.defaults().into(), None)?;
    let [small, large] = [1, 10].map(|n| incident::node(&incident::entries(n * incident::ENTRIES)));
    ensure!(small.len() == incident::BYTES, "the node is not the incident's");

    // The budget grows with the node, so that both lose half of their entries.
    let plan_ms = |node: &str, budget: usize| -> Result<f64> {
        let start = Instant::now();
        let read = Node { data: node.into(), ..Node::default() };
        let list = TablePlan::new(&policy, 0, read, budget as u64).list?;
        let after = LakeTable::parse(node.as_bytes())?.without(list.plan.dropped());
        let elapsed = start.elapsed();
        let target = budget / 2 - 256..=budget / 2;
        ensure!(target.contains(&after.len()), "the trim missed its target");
        Ok(elapsed.as_secs_f64() * 1e3)
    };
    // In turns, so that a busy machine slows both alike.
    let (mut small_ms, mut large_ms, mut peer_ms) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..51 {
        small_ms.push(plan_ms(&small, incident::BUDGET)?);
        large_ms.push(plan_ms(&large, 10 * incident::BUDGET)?);
        let start = Instant::now();
        let tree: serde_json::Value = serde_json::from_str(&small)?;
        std::hint::black_box(serde_json::to_vec(&tree)?);
        peer_ms.push(start.elapsed().as_secs_f64() * 1e3);
    }
    let [small_ms, large_ms, peer_ms] = [small_ms, large_ms, peer_ms].map(median);

    report.figure("serde_json reads and writes the incident's node", format!("{peer_ms:.2} ms"));
    report.at_most("planning a trim of the incident's node, in ms", small_ms, 10.0);
    report.figure("planning for ten times the entries", format!("{large_ms:.2} ms"));
    report.at_most("ten times the entries, as a ratio", large_ms / small_ms, 12.0);
    Ok(())
}
