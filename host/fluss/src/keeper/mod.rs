//! The keeper: follows every table's `laketable` node, and trims those that the policy finds too
//! long.

mod board;
mod hold;
mod queue;
mod run;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use weir_base::outlook::Outlook;
use weir_base::settings::SettingsWatch;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_zookeeper::client::Session;

use self::board::Board;
use crate::status::RetentionStatus;

/// The running keeper. It stops when this is dropped.
pub struct Keeper {
    board: Arc<Mutex<Board>>,
    settings: SettingsWatch,
    fluss_root: String,
    task: AbortHandle,
}

impl Keeper {
    pub fn spawn(
        session: Session,
        policy: Policy<Retention>,
        settings: SettingsWatch,
        runtime: &Handle,
    ) -> Self {
        let board = Arc::default();
        let fluss_root = session.options().fluss_root.clone();
        let watchman = run::Watchman::new(session, policy, settings.clone(), Arc::clone(&board));
        Self { board, settings, fluss_root, task: runtime.spawn(watchman.run()).abort_handle() }
    }

    pub fn status(&self, outlook: &mut Outlook) -> RetentionStatus {
        let settings = Arc::clone(&self.settings.borrow());
        self.board.lock().report(&settings, &self.fluss_root, outlook)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.task.abort();
    }
}
