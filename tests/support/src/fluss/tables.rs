//! What Fluss's znodes say of a table in the default database.

use serde_json::Value;

use crate::wait_for;
use crate::znodes::{Znodes, table_path};

impl Znodes {
    pub fn table_id(&self, table: &str) -> u64 {
        self.get(&table_path("/fluss", &format!("fluss.{table}")))["table_id"].as_u64().unwrap()
    }

    /// The servers of each bucket, the preferred leader first. A partitioned table has no buckets.
    pub(super) fn assignment(&self, table: &str) -> Vec<Vec<u64>> {
        let assigned = self.get(&format!("/fluss/tabletservers/tables/{}", self.table_id(table)));
        let servers = |bucket: usize| assigned["buckets"].get(bucket.to_string()).cloned();
        (0..).map_while(servers).map(|ids| serde_json::from_value(ids).unwrap()).collect()
    }

    /// The leader and the in-sync replicas of each bucket, once all have had an election.
    pub fn elections(&self, table: &str) -> Vec<Value> {
        let buckets = format!("/fluss/tabletservers/tables/{}/buckets", self.table_id(table));
        let election = |bucket| {
            let path = format!("{buckets}/{bucket}/leader_isr");
            wait_for("an election", || Some(self.get(&path)).filter(Value::is_object))
        };
        (0..self.assignment(table).len()).map(election).collect()
    }
}
